package daemon

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
)

// Counts is the counters of a DaemonSet's status.
type Counts struct{ Desired, Current, Updated, Ready, Available, Unavailable, Misscheduled int32 }

// CountsOf reads the counters.
func CountsOf(s *appsv1.DaemonSetStatus) Counts {
	return Counts{s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.UpdatedNumberScheduled, s.NumberReady, s.NumberAvailable, s.NumberUnavailable, s.NumberMisscheduled}
}

func (c Counts) String() string {
	return fmt.Sprintf("desired %d, current %d, updated %d, ready %d, available %d, unavailable %d, misscheduled %d",
		c.Desired, c.Current, c.Updated, c.Ready, c.Available, c.Unavailable, c.Misscheduled)
}
