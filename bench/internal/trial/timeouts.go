package trial

import (
	"cmp"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/testenv"
)

const (
	// SchedulerBackOff is the longest that kube-scheduler waits before it retries a pod.
	SchedulerBackOff = 10 * time.Second
	// quietPeriod is how long no object may change before a measurement ends.
	quietPeriod = 200 * time.Millisecond
	// idleRateTimeout limits the search for the idle rate of a subject that is always busy.
	idleRateTimeout = 10 * time.Second
)

// Timeouts holds the timeouts of a trial. A timeout limits the time without progress, not the length of the whole wait.
type Timeouts struct {
	// Progress is the default timeout. It grows with the cluster, and is longer for a subject with a low rate limit.
	Progress time.Duration
	// canary is the timeout for the first pod of a subject that has just started.
	canary time.Duration
	// scheduling is added to each wait for DaemonSets to settle.
	scheduling time.Duration
}

// newTimeouts takes the rate limit of the subject's client, or 0 if that is unknown.
func newTimeouts(nodes, qps int, realScheduler bool) (t Timeouts) {
	// A rate-limited client may send a whole batch of requests before any of them shows as progress.
	batch := 500 * time.Second / time.Duration(cmp.Or(qps, 20))
	t.Progress = 10*time.Second + batch + time.Duration(nodes)*2*time.Millisecond
	t.canary = max(t.Progress, testenv.ResponseTimeout)
	if realScheduler {
		t.scheduling = SchedulerBackOff
	}
	return t
}

// Deploy returns the timeout for new DaemonSets, or a restarted subject, to settle. It allows for the scheduler's retries.
func (t Timeouts) Deploy(daemonSets []*appsv1.DaemonSet) time.Duration {
	return PlusMinReady(t.Progress+testenv.ResponseTimeout, daemonSets)
}

// PlusMinReady extends a timeout for a wait that includes the minReadySeconds of the DaemonSets.
func PlusMinReady(timeout time.Duration, daemonSets []*appsv1.DaemonSet) time.Duration {
	return timeout + 2*bulk.LongestMinReady(daemonSets)
}

// PlusQueueing extends a timeout where events call for more than one pod each. A node event calls for a pod of every DaemonSet,
// and those pods queue up in any controller.
func PlusQueueing(timeout time.Duration, pods, events int) time.Duration {
	return timeout + time.Duration(max(0, pods-events))*50*time.Millisecond
}
