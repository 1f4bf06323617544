//go:build !linux

package proc

import (
	"errors"
	"net"
	"os"
	"syscall"
)

var errNoNamespaces = errors.New("only Linux has network namespaces")

func inPrivateNetwork(*syscall.SysProcAttr) {}

func newHandOver() (ours, guards *os.File, _ error) { return nil, nil, errNoNamespaces }

func sendListener(string, int) error { return errNoNamespaces }

func receiveListener(*os.File) (net.Listener, error) { return nil, errNoNamespaces }
