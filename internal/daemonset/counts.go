package daemonset

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// Counts is the counters of a DaemonSet's status.
type Counts struct{ Desired, Current, Updated, Ready, Available, Unavailable, Misscheduled int32 }

// CountsOf returns the counters of a status.
func CountsOf(s *appsv1.DaemonSetStatus) Counts {
	return Counts{s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.UpdatedNumberScheduled,
		s.NumberReady, s.NumberAvailable, s.NumberUnavailable, s.NumberMisscheduled}
}

// Counter returns a pointer to the counter for a status field, or nil if the field is not a counter.
func (c *Counts) Counter(field workload.Field) *int32 {
	return map[workload.Field]*int32{
		workload.Desired: &c.Desired, workload.Current: &c.Current, workload.Updated: &c.Updated, workload.Ready: &c.Ready,
		workload.Available: &c.Available, workload.Unavailable: &c.Unavailable, workload.Misscheduled: &c.Misscheduled,
	}[field]
}

// Without returns the counts with the unreported fields, which the workload lacks, set to 0.
func (c Counts) Without(unreported []string) Counts {
	for _, field := range unreported {
		if counter := c.Counter(workload.Field(field)); counter != nil {
			*counter = 0
		}
	}
	return c
}

func (c Counts) String() string { return c.Describe(nil) }

// Describe lists the counters, except for the unreported fields, which the workload lacks.
func (c Counts) Describe(unreported []string) string {
	var parts []string
	names := []string{"desired", "current", "updated", "ready", "available", "unavailable", "misscheduled"}
	for i, field := range []workload.Field{
		workload.Desired, workload.Current, workload.Updated, workload.Ready, workload.Available, workload.Unavailable, workload.Misscheduled,
	} {
		if !field.In(unreported) {
			parts = append(parts, fmt.Sprint(names[i], " ", *c.Counter(field)))
		}
	}
	return strings.Join(parts, ", ")
}
