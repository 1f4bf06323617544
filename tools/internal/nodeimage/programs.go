package nodeimage

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"

	"github.com/rollcall/rollcall/internal/artifacts/buildcache"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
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

func etcdProgram() buildcache.Recipe {
	return goProgram(etcdName, etcdSource, "require go.etcd.io/etcd/server/v3 "+etcdVersion+"\n")
}

func pauseProgram() buildcache.Recipe { return goProgram(pauseName, pauseSource, "") }

// goProgram builds one source file into a static executable, in a module of its own.
func goProgram(name, source, requirements string) buildcache.Recipe {
	return buildcache.Recipe{
		Name:   "node-" + name,
		Title:  name,
		Inputs: []string{source, requirements},
		Tool:   "go",
		Remedy: "install Go",
		Make: func(ctx context.Context, _, work, out string) error {
			for file, text := range map[string]string{"main.go": source, "go.mod": "module rollcall-build\n\ngo 1.26.0\n\n" + requirements} {
				if err := os.WriteFile(filepath.Join(work, file), []byte(text), 0o644); err != nil {
					return err
				}
			}
			_, err := kubebin.Go(ctx, work, "build", "-buildvcs=false", "-ldflags", "-s -w", "-o", out, "main.go")
			return err
		},
	}
}
