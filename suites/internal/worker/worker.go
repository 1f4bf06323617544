// Package worker is the child process that runs one spec.
//
// Ginkgo runs only one spec at a time per process, and handles signals itself. So the coordinator never runs Ginkgo,
// and specs run in parallel as separate processes.
package worker

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// Role is the role under which the coordinator starts its own executable as a worker.
const Role proc.Role = "rollcall-worker"

// Run runs the spec that the coordinator assigns, and reports its result. The spec is the canary, a spec from the
// catalogue, or the spec that generate builds from the assigned scenario.
func Run(catalogue []harness.Spec, generate func(id string, scenario []byte) (harness.Spec, error)) error {
	coordinator := link.Dial()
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
	return coordinator.Finish(harness.Run(catalogue[i], assignment, coordinator))
}
