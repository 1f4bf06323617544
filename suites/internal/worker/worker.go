// Package worker is the child process that runs specs, one after the other.
//
// Ginkgo runs only one spec at a time per process, and handles signals itself. So the coordinator never runs Ginkgo,
// and specs run in parallel as separate processes.
package worker

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/logfile"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// Role is the role under which the coordinator starts its own executable as a worker.
const Role proc.Role = "rollcall-worker"

// Generator builds a spec from a scenario.
type Generator func(id string, scenario []byte) (harness.Spec, error)

// Run runs each spec that the coordinator assigns, and reports its result. A spec is the canary, a spec from the
// catalogue, or the spec that generate builds from the assigned scenario.
func Run(catalogue []harness.Spec, generate Generator) error {
	for coordinator := range link.Specs() {
		if err := runOne(coordinator, catalogue, generate); err != nil {
			return err
		}
	}
	return nil
}

func runOne(coordinator link.Coordinator, catalogue []harness.Spec, generate Generator) error {
	assignment, err := coordinator.Assignment()
	if err != nil {
		return err
	}
	catalogue = append(slices.Clip(catalogue), harness.Canary())
	if assignment.Scenario != nil {
		generated, err := generate(assignment.SpecID, assignment.Scenario)
		if err != nil {
			return err
		}
		catalogue = append(catalogue, generated)
	}
	i := slices.IndexFunc(catalogue, func(s harness.Spec) bool { return s.ID == assignment.SpecID })
	if i < 0 {
		return fmt.Errorf("there is no spec %q", assignment.SpecID)
	}
	if err := os.MkdirAll(filepath.Dir(assignment.LogFile), 0o755); err != nil {
		return err
	}
	log, err := logfile.Open(assignment.LogFile)
	if err != nil {
		return err
	}
	result := harness.Run(catalogue[i], assignment, coordinator, log)
	_ = log.Close() // A full disk shows when the history is saved.
	return coordinator.Finish(result)
}
