package daemonset

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// Counts is the counters of a DaemonSet's status.
type Counts struct{ Desired, Current, Updated, Ready, Available, Unavailable, Misscheduled int32 }

// CountsOf reads the counters.
func CountsOf(s *appsv1.DaemonSetStatus) Counts {
	return Counts{s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.UpdatedNumberScheduled, s.NumberReady, s.NumberAvailable, s.NumberUnavailable, s.NumberMisscheduled}
}

// Counter returns one by its field's name, or nil for a field that is no counter.
func (c *Counts) Counter(field workload.Field) *int32 {
	return map[workload.Field]*int32{
		workload.Desired: &c.Desired, workload.Current: &c.Current, workload.Updated: &c.Updated, workload.Ready: &c.Ready,
		workload.Available: &c.Available, workload.Unavailable: &c.Unavailable, workload.Misscheduled: &c.Misscheduled,
	}[field]
}

// Without zeroes the counters that a workload lacks.
func (c Counts) Without(unreported []string) Counts {
	for _, field := range unreported {
		if counter := c.Counter(workload.Field(field)); counter != nil {
			*counter = 0
		}
	}
	return c
}

func (c Counts) String() string {
	return fmt.Sprintf("desired %d, current %d, updated %d, ready %d, available %d, unavailable %d, misscheduled %d",
		c.Desired, c.Current, c.Updated, c.Ready, c.Available, c.Unavailable, c.Misscheduled)
}
