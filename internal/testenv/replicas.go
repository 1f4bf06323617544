package testenv

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
)

// Replicas is the subject's processes. There is one, except while a disruptive spec has its way.
type Replicas struct {
	Installation *launch.Installation
	// crashed is told of an exit that nobody asked for.
	crashed func(*proc.ExitError)

	mu sync.Mutex
	// running is in the order of their start.
	running []*running
	// restartsAllowed is true while the API server is away. A controller may rightly exit then, as it may when it loses an
	// election, and rely on being started again.
	restartsAllowed bool
}

type running struct {
	launch.Replica
	launch.Instance
}

// maxRestarts tells a subject that starts again from one that can't.
const maxRestarts = 5

// Start starts one more.
func (c *Replicas) Start(ctx context.Context, which launch.Replica) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	instance, err := c.Installation.Start(ctx, which)
	if err == nil {
		started := &running{which, instance}
		c.running = append(c.running, started)
		go c.supervise(context.WithoutCancel(ctx), started, instance)
	}
	return err
}

func (c *Replicas) supervise(ctx context.Context, r *running, instance launch.Instance) {
	for comebacks := 0; instance != nil; comebacks++ {
		exit := instance.Exit()
		instance = nil
		c.mu.Lock()
		wanted := slices.Contains(c.running, r)
		if wanted && (r.Electing || c.restartsAllowed) && comebacks < maxRestarts {
			instance, _ = c.Installation.Start(ctx, r.Replica) // If that fails, the exit is what gets reported.
			r.Instance = cmp.Or(instance, r.Instance)
		}
		c.mu.Unlock()
		if wanted && instance == nil {
			c.crashed(exit)
		}
	}
}

// KillOldest reports whether there was one.
func (c *Replicas) KillOldest() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.running) == 0 {
		return false
	}
	c.running[0].Stop()
	c.running = c.running[1:]
	return true
}

// KillAll waits for their end.
func (c *Replicas) KillAll() {
	for c.KillOldest() {
		continue
	}
}

// AllowRestarts has a copy that exits started again, until AsAtFirst.
func (c *Replicas) AllowRestarts() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.restartsAllowed = true
}

// Reset ends any leniency, and reports whether the one plain copy is all that runs.
func (c *Replicas) Reset() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.restartsAllowed = false
	return len(c.running) == 1 && c.running[0].Replica == launch.Replica{}
}

// In finds the processes of the oldest copy.
func (c *Replicas) In(table meter.Table) meter.Group {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.running) == 0 {
		return meter.Group{}
	}
	return c.running[0].In(table)
}
