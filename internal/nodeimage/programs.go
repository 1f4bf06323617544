package nodeimage

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"

	"github.com/rollcall/rollcall/internal/proc"
)

const (
	etcdName    = "etcd"
	etcdVersion = "v3.7.4"
	pauseName   = "pause"
)

var (
	//go:embed programs/etcd.go
	etcdSource string
	//go:embed programs/pause.go
	pauseSource string
)

func etcdProgram() recipe {
	return goProgram(etcdName, etcdSource, "require go.etcd.io/etcd/server/v3 "+etcdVersion+"\n")
}

func pauseProgram() recipe { return goProgram(pauseName, pauseSource, "") }

// goProgram builds one source file into a static executable, in a module of its own.
func goProgram(name, source, requirements string) recipe {
	return recipe{
		name:   name,
		title:  name,
		inputs: []string{source, requirements},
		tool:   "go",
		remedy: "install Go",
		make: func(ctx context.Context, tool, work, out string) error {
			for file, text := range map[string]string{"main.go": source, "go.mod": "module rollcall-build\n\ngo 1.26.0\n\n" + requirements} {
				if err := os.WriteFile(filepath.Join(work, file), []byte(text), 0o644); err != nil {
					return err
				}
			}
			_, err := proc.Output(ctx, proc.Command{
				Name: "go build",
				Path: tool,
				Args: []string{"build", "-buildvcs=false", "-ldflags", "-s -w", "-o", out, "main.go"},
				Dir:  work,
				// The user's workspace, flags and cross-compiling settings are meant for other builds.
				Env: []string{"GOWORK=off", "GOFLAGS=-mod=mod", "GOOS=", "GOARCH=", "GO111MODULE=on", "CGO_ENABLED=0", "GOTMPDIR=" + work},
			})
			return err
		},
	}
}
