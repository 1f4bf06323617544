// Package kwok builds and starts the node simulator that the fleet is measured against.
package kwok

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/rollcall/rollcall/internal/artifacts/buildcache"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/proc"
)

const module, version = "sigs.k8s.io/kwok", "v0.8.0"

// Program holds the paths of kwok's executable and of its configuration, the fast stages.
type Program struct{ executable, stages string }

// Get returns kwok from rollcall's cache, and builds it first if need be.
func Get(ctx context.Context, progress io.Writer) (p Program, err error) {
	store := buildcache.Store{Cache: kubebin.UserCache(), Progress: progress}
	source := buildcache.Module{Path: module, Version: version}
	if p.stages, err = store.Get(ctx, source.Recipe("kwok-stages", "kwok's fast stages", gatherStages)); err != nil {
		return Program{}, err
	}
	p.executable, err = store.Get(ctx, source.Program("kwok", "kwok "+version+" from its Go module, which takes minutes", "/cmd/kwok"))
	return p, err
}

// gatherStages joins the stages into one file. It leaves out the stage for heartbeats, since the fleet sends none either.
func gatherStages(_ context.Context, source, _, out string) error {
	var documents [][]byte
	for _, name := range []string{"node/fast/node-initialize", "pod/fast/pod-ready", "pod/fast/pod-complete", "pod/fast/pod-delete"} {
		text, err := os.ReadFile(filepath.Join(source, "kustomize/stage", name+".yaml"))
		if err != nil {
			return err
		}
		documents = append(documents, text)
	}
	return os.WriteFile(out, bytes.Join(documents, []byte("\n---\n")), 0o644)
}

// Command returns the command that simulates all nodes of a cluster. It opens no port.
func (p Program) Command(kubeconfig string) proc.Command {
	return proc.Command{
		Name: "kwok", Path: p.executable,
		Args: []string{"--kubeconfig=" + kubeconfig, "--config=" + p.stages, "--manage-all-nodes", "--cidr=198.18.0.1/15", "--v=WARN"},
		// It would read the user's own configuration otherwise.
		Env: []string{"KWOK_WORKDIR=" + filepath.Dir(kubeconfig)},
	}
}
