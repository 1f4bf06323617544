//go:build ignore

// Command etcd is etcd's server, made to accept the command line of any kubeadm.
package main

import (
	"os"
	"slices"
	"strings"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	// kubeadm before 1.34 passes flags that this etcd no longer has. A test cluster does without them.
	os.Args = slices.DeleteFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "--experimental-") })
	etcdmain.Main(os.Args)
}
