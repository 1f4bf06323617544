// Package agent builds the image that a spec's pods run on real kubelets, with no registry and no checkout.
package agent

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rollcall/rollcall/internal/artifacts/imagefile"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/sys/credentials"
)

//go:embed program/main.go
var source string

const accessFile = "access.json"

// Compile builds the agent in dir, and returns its path. The go command's own cache makes that quick from the second time on.
func Compile(ctx context.Context, dir string) (string, error) {
	out := filepath.Join(dir, "agent")
	if err := kubebin.BuildLinuxProgram(ctx, dir, "module agent\ngo 1.22\n", source, out); err != nil {
		return "", fmt.Errorf("building the test agent for kind's nodes: %w", err)
	}
	return out, nil
}

// Pack writes the agent's image next to the compiled agent, and returns its path. The image works on only one cluster,
// since it holds the credentials with which the agent reads its pod.
func Pack(ctx context.Context, compiled string, access credentials.Access) (string, error) {
	text, _ := json.Marshal(access) // Strings and bytes always marshal.
	program := imagefile.Program("agent", compiled)
	layer, archive := compiled+".layer", compiled+".tar"
	if err := imagefile.WriteLayer(ctx, layer, []imagefile.File{program, {Path: accessFile, Text: string(text)}}); err != nil {
		return "", err
	}
	return archive, imagefile.WriteImage(ctx, archive, script.AgentImage, v1.Config{Entrypoint: []string{"/" + program.Path}}, layer)
}
