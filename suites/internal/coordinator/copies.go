package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// A spec that needs silence or disrupts the subject gets a copy of the subject that sees only that spec. Then it waits for no other.

const (
	// copiesMemory is the most memory that all copies together may take, and minCopyMemory the least that one is reckoned with.
	copiesMemory, minCopyMemory = 3 << 29, 48 << 20
	// A trial copy may take trialFactor times as long as the main copy did to give a pod, and at least minTrial.
	trialFactor, minTrial = 5, 3 * time.Second
)

// copies is a testbed's plan for further copies of the subject.
type copies struct {
	// namespaces is reserved for the specs on copies. The main copy's watches must know them all before they begin.
	namespaces []string
	used       atomic.Int32
	// numbered is how many namespaces the run may have had by the time that the copies of the current round end.
	numbered int
	// ownNetworks gives each copy a network of its own. portTaken is true once a copy has exited for want of a port.
	ownNetworks bool
	portTaken   atomic.Bool
	// givenUp is true once a copy has failed in a way that the main copy may be the cause of.
	givenUp atomic.Bool
}

// needsCopy reports whether a spec would have to wait for others if it shared the subject with them.
func needsCopy(spec harness.Spec) bool {
	return canUseCopy(spec) && spec.Phase != harness.Parallel
}

// canUseCopy reports whether a spec can do with a subject that sees only the spec's namespace and nodes.
func canUseCopy(spec harness.Spec) bool {
	return spec.Phase != harness.Serial && spec.Needs != harness.ClusterObjects && !spec.RestartsAPIServer && !spec.SecondNamespace
}

// sharesRateLimit reports whether the subject's rate limit would slow the specs that share it. They then spill over to copies too.
func (c *coordinator) sharesRateLimit() bool {
	return c.target.Subject.Profile().QPS < ampleQPS && c.options.Parallel == 0
}

// reserveNamespaces hides from the main copy the namespaces of all specs that may get a copy of their own.
func (b *testbed) reserveNamespaces() {
	queue := lists.Filter(b.unfinished(), func(p planned) bool { return p.Phase != harness.Serial })
	n := len(lists.Filter(queue, func(p planned) bool {
		return needsCopy(p.Spec) || b.sharesRateLimit() && len(queue) > b.parallel && canUseCopy(p.Spec)
	}))
	if n == 0 || len(queue) == 1 || b.parallel == 1 || !b.Can.Disposable {
		return
	}
	for range n + min(n, maxSecondRuns) + maxStartOvers + 2 { // The last two are for the trials.
		b.copies.namespaces = append(b.copies.namespaces, b.nextNamespace())
	}
	b.Tap.SetView(tap.View{Hidden: b.copies.namespaces})
}

// allowedCopies returns how many copies may run at once, and notes why if that is none.
func (b *testbed) allowedCopies(ctx context.Context) (int, error) {
	if len(b.copies.namespaces) == 0 {
		return 0, nil
	}
	p := b.target.Subject.Profile()
	obstacle, err := b.CheckCopies(ctx, p)
	if err != nil {
		return 0, err
	}
	table, err := meter.ListProcesses()
	if err != nil {
		return 0, err
	}
	free, known := about.FreeMemory(ctx)
	limit := copiesThatFit(free, known, b.Replicas.In(table).Memory())
	switch {
	case obstacle != "":
	case limit == 0:
		obstacle = "there is not enough memory"
	case !p.SelfContained:
		obstacle, err = b.tryCopy(ctx)
	}
	if err == nil && b.copies.portTaken.Load() {
		obstacle, err = b.tryOwnNetworks(ctx, obstacle)
	}
	if obstacle != "" {
		b.giveUpCopies(obstacle)
		return 0, err
	}
	return limit, err
}

// copiesThatFit returns how many copies of a size fit into the memory that is free once the cluster has started.
func copiesThatFit(free uint64, known bool, size uint64) int {
	room := uint64(copiesMemory)
	if known {
		room = min(room, free-min(free, about.MemoryToGrow))
	}
	return int(room / max(size, minCopyMemory))
}

// tryCopy runs the canary on a second copy before any spec can come to harm, and returns what went wrong, or "". One copy may
// also kill the other, or send its requests through the other's proxy.
func (b *testbed) tryCopy(ctx context.Context) (obstacle string, _ error) {
	timeout := max(minTrial, trialFactor*b.startUp)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	b.Replicas.AllowRestarts()
	defer b.Replicas.Reset()
	trial, obstacle, err := b.runOnCopy(limited, harness.Canary(), &slot{})
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case b.Replicas.Restarted():
		return "a second copy ended the first", b.RestartSubject(ctx)
	case limited.Err() != nil:
		return fmt.Sprintf("a second copy gave no pod within %v", timeout.Round(time.Second)), nil
	case obstacle == "" && trial.Outcome != results.Pass:
		return "the trial of a second copy ended in " + string(trial.Outcome), err
	}
	return obstacle, err
}

// tryOwnNetworks tries again a copy that has found its port taken, in a network of its own. first is what kept the first from working.
func (b *testbed) tryOwnNetworks(ctx context.Context, first string) (obstacle string, _ error) {
	b.copies.ownNetworks = true
	obstacle, err := b.tryCopy(ctx)
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil && obstacle == "": // The system allows no network namespace.
		return fmt.Sprintf("%s; it can't have a network of its own: %v", first, err), nil
	case obstacle == "":
		progress.Note(b.options.Progress, "the subject holds a fixed port, so each further copy of it runs in a network namespace of its own")
	}
	return obstacle, err
}

func (b *testbed) giveUpCopies(obstacle string) {
	if !b.copies.givenUp.Swap(true) {
		progress.Note(b.options.Progress, "the subject runs only once, so some specs wait for each other: %s", obstacle)
	}
}

// portInUse matches how programs in the common languages say that they can't listen on a port.
var portInUse = regexp.MustCompile(`(?i)address (already )?in use|EADDRINUSE|AddrInUse`)

// runOnCopy runs a spec on a copy of the subject that it starts and ends. It returns an obstacle in place of an outcome if the copy never
// worked, was on trial, or lost a port to another: that is no verdict on a subject that may not be able to run twice. Any other crash is one.
func (b *testbed) runOnCopy(ctx context.Context, spec harness.Spec, slot *slot) (_ outcome, obstacle string, _ error) {
	where := b.reserveCopy(spec)
	if err := os.MkdirAll(filepath.Dir(where.log), 0o755); err != nil {
		return outcome{}, "", err
	}
	specCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var works atomic.Bool
	crashed := func(exit *proc.ExitError) {
		portTaken := slices.ContainsFunc(exit.Tail, portInUse.MatchString)
		b.copies.portTaken.CompareAndSwap(false, portTaken)
		mayBeCrowdedOut := spec.ID == harness.Canary().ID || !works.Load() || portTaken
		if b.target.Subject.Profile().SelfContained || !mayBeCrowdedOut {
			b.Attempt.Abort(testenv.SubjectFault{ExitError: exit})
		}
		cancel(exit)
	}
	subject, err := b.StartCopy(ctx, testenv.CopyOptions{View: where.view, Log: where.log, OwnNetwork: b.copies.ownNetworks, Crashed: crashed})
	if err != nil {
		return outcome{}, "", err
	}
	o := b.runWorker(specCtx, job{
		spec: spec, file: where.file, namespace: where.view.Only, subject: subject, slot: slot, copyWorks: &works, onLoop: func(tap.Loop) {},
	})
	if exit, crashed := errors.AsType[*proc.ExitError](context.Cause(specCtx)); crashed {
		obstacle = "a further copy " + exit.Reason
	} else if !works.Load() && o.Outcome == results.Fail {
		obstacle = "a further copy does not reconcile"
	}
	err = subject.Close()
	if obstacle != "" {
		return outcome{}, obstacle + "; its output is in " + where.log, err
	}
	if o.Outcome == results.Pass && o.loop == nil { // A talkative subject would otherwise fill the disk.
		err = cmp.Or(err, os.Remove(where.log))
	}
	return o, "", err
}

// copyPlace is what a copy sees, and where its spec's files and its own output go.
type copyPlace struct {
	view      tap.View
	file, log string
}

// numberNamespaces works out which namespaces to hide from the copies that run beside the specs.
func (b *testbed) numberNamespaces(specs []planned) {
	second := lists.Filter(specs, func(p planned) bool { return p.SecondNamespace })
	b.copies.numbered = int(b.namespaces.Load()) + len(specs) + len(second)
}

func (b *testbed) reserveCopy(spec harness.Spec) copyPlace {
	own := b.copies.namespaces[b.copies.used.Add(1)-1]
	all := make([]string, max(b.copies.numbered, int(b.namespaces.Load())))
	for i := range all {
		all[i] = b.namespace(i)
	}
	file := spec.ID
	if spec.ID == harness.Canary().ID {
		file = filepath.Join(b.Subfolder, "canary-of-a-copy")
	}
	return copyPlace{tap.View{Only: own, Hidden: lists.Without(all, own)}, file, b.run.Folder.Log(filepath.Join("specs", file+".subject"))}
}
