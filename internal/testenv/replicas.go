package testenv

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
)

// Replicas is the subject's running processes. There is one, except while a disruptive spec starts or kills some.
type Replicas struct {
	Installation *launch.Installation
	// crashed is called when a replica exits unasked, and isn't restarted.
	crashed func(*proc.ExitError)

	mu sync.Mutex
	// running is in the order of their start.
	running []*runningReplica
	// restartsAllowed is true while the API server is down. A controller may rightly exit then, as it may when it loses
	// an election, and rely on being restarted.
	restartsAllowed bool
	// restarted is true if a replica has been restarted since the last Reset.
	restarted bool
	// lastStart is when a replica was last started.
	lastStart time.Time
}

type runningReplica struct {
	launch.Replica
	launch.Instance
}

// maxRestarts is how often a replica is restarted before it counts as crashed.
const maxRestarts = 5

// Start starts one more replica.
func (r *Replicas) Start(ctx context.Context, replica launch.Replica) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	instance, err := r.Installation.Start(ctx, replica)
	if err != nil {
		return err
	}
	started := &runningReplica{replica, instance}
	r.running, r.lastStart = append(r.running, started), time.Now()
	go r.supervise(context.WithoutCancel(ctx), started, instance)
	return nil
}

// supervise restarts a replica that may exit, and reports any other exit as a crash.
func (r *Replicas) supervise(ctx context.Context, replica *runningReplica, instance launch.Instance) {
	for restarts := 0; instance != nil; restarts++ {
		exit := instance.Exit()
		instance = nil
		r.mu.Lock()
		wanted := slices.Contains(r.running, replica)
		if wanted && (replica.LeaderElection || r.restartsAllowed) && restarts < maxRestarts {
			instance, _ = r.Installation.Start(ctx, replica.Replica) // If that fails, the exit is what gets reported.
			replica.Instance, r.restarted = cmp.Or(instance, replica.Instance), true
			r.lastStart = time.Now()
		}
		r.mu.Unlock()
		if wanted && instance == nil {
			r.crashed(exit)
		}
	}
}

// KillOldest kills the replica that was started first, and reports whether there was one.
func (r *Replicas) KillOldest() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.running) == 0 {
		return false
	}
	r.running[0].Stop()
	r.running = r.running[1:]
	return true
}

// KillAll kills every replica, and returns when they have exited.
func (r *Replicas) KillAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, replica := range r.running {
		replica.Stop()
	}
	r.running = nil
}

// AllowRestarts restarts the subject whenever it exits, until Reset.
func (r *Replicas) AllowRestarts() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.restartsAllowed = true
}

// Reset makes an exit of the subject a crash again.
func (r *Replicas) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.restartsAllowed, r.restarted = false, false
}

// Restarted reports whether a replica has exited, and was started again, since the last Reset.
func (r *Replicas) Restarted() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.restarted
}

// LastStart returns when a replica was last started.
func (r *Replicas) LastStart() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lastStart
}

// Single reports whether exactly one replica runs, without leader election, as at the start.
func (r *Replicas) Single() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.running) == 1 && r.running[0].Replica == launch.Replica{}
}

// In returns the processes of the oldest replica in a process table.
func (r *Replicas) In(table meter.Table) meter.Group {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.running) == 0 {
		return meter.Group{}
	}
	return r.running[0].Processes(table)
}
