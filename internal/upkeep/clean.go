// Package upkeep looks after the machine between runs: whether it can do one, and what killed ones left behind.
package upkeep

import (
	"errors"
	"os"

	"github.com/rollcall/rollcall/internal/kubebin"
	"github.com/rollcall/rollcall/internal/scratch"
)

// Clean removes the folders of dead runs, and returns their paths. No process outlives a run, so there is none
// to end.
func Clean() ([]string, error) { return inEachParent(scratch.Sweep) }

func inEachParent(do func(parent string) ([]string, error)) ([]string, error) {
	paths, err := do(os.TempDir())
	if cache := kubebin.UserCache().Dir; cache != "" {
		more, cacheErr := do(cache)
		paths, err = append(paths, more...), errors.Join(err, cacheErr)
	}
	return paths, err
}
