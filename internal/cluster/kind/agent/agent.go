// Package agent builds the image that a spec's pods run on real kubelets, with no registry and no checkout.
package agent

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rollcall/rollcall/internal/artifacts/imagefile"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/proc"
)

//go:embed program/main.go
var source []byte

const accessFile = "access.json"

// Compile builds the agent in dir, and returns its path. The go command's own cache makes that quick from the
// second time on.
func Compile(ctx context.Context, dir string) (string, error) {
	compiler, err := exec.LookPath("go")
	if err != nil {
		return "", errors.New("the test agent for kind's nodes is built with go, which is not on PATH: install Go")
	}
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module agent\ngo 1.22\n"), 0o644),
		os.WriteFile(filepath.Join(dir, "main.go"), source, 0o644),
	)
	if err != nil {
		return "", err
	}
	_, err = proc.Output(ctx, proc.Command{
		Name: "go build", Path: compiler, Dir: dir, Args: []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", "agent", "."},
		Env: []string{"GOWORK=off", "GOFLAGS=", "GOOS=linux", "GOARCH=", "CGO_ENABLED=0"},
	})
	if err != nil {
		return "", fmt.Errorf("building the test agent: %w", err)
	}
	return filepath.Join(dir, "agent"), nil
}

// Pack writes the agent's image next to the compiled agent, and returns its path. The image works on only one cluster,
// since it holds the credentials with which the agent reads its pod.
func Pack(ctx context.Context, compiled string, access credentials.Access) (string, error) {
	text, err := json.Marshal(access)
	if err != nil {
		return "", err
	}
	program := imagefile.Program("agent", compiled)
	layer, archive := compiled+".layer", compiled+".tar"
	if err := imagefile.WriteLayer(ctx, layer, []imagefile.File{program, {Path: accessFile, Text: string(text)}}); err != nil {
		return "", err
	}
	return archive, imagefile.WriteImage(ctx, archive, script.AgentImage, v1.Config{Entrypoint: []string{"/" + program.Path}}, layer)
}
