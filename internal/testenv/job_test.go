package testenv

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

func succeed(context.Context) error { return nil }

func fail(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

func noSetUp(context.Context, *Attempt) error { return nil }

// always turns a function that can't fail into an argument of Try.
func always(f func(*Attempt)) func(context.Context, *Attempt) error {
	return func(_ context.Context, attempt *Attempt) error {
		f(attempt)
		return nil
	}
}

func newRun(t *testing.T) *Run { return &Run{Out: filepath.Join(t.TempDir(), "run")} }

// savedStop returns the stop that a run's folder records.
func savedStop(g *WithT, run *Run) *results.Stop {
	saved, err := results.Load(run.Out)
	g.Expect(err).NotTo(HaveOccurred())
	return saved.Stop
}

func TestHowAJobEnds(t *testing.T) {
	crash := SubjectFault{&proc.ExitError{Name: "the subject", Reason: "exited", Tail: []string{"panic"}}}
	for name, c := range map[string]struct {
		prepare, work error
		// cause is "" for a job that comes to its end.
		cause      results.Cause
		wrongUsage bool
	}{
		"all goes well":                   {},
		"a download fails":                {prepare: errors.New("no network"), cause: results.HarnessFailed},
		"the cluster fails":               {work: errors.New("etcd exited"), cause: results.HarnessFailed},
		"the subject crashes":             {work: crash, cause: results.SubjectFailed},
		"the API server refuses an input": {work: usage.Errorf("unknown field"), cause: results.HarnessFailed, wrongUsage: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, run, lingered := NewWithT(t), newRun(t), false
			job := Job{Runs: []*Run{run}, Prepare: fail(c.prepare), BeforeClose: func(context.Context) { lingered = true }}
			job.Work = func(ctx context.Context) error {
				g.Expect(savedStop(g, run).Cause).To(Equal(results.Unfinished))
				return run.Try(ctx, noSetUp, func(context.Context, *Attempt) error { return c.work })
			}
			reports, err := job.Execute(t.Context())
			if c.wrongUsage {
				g.Expect(err).To(MatchError(usage.Is, "wrong usage"))
				g.Expect(reports).To(BeNil())
			} else {
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(reports).To(HaveExactElements(BeIdenticalTo(run.Report)))
			}
			g.Expect(lingered).To(Equal(c.cause == ""))
			if c.cause == "" {
				g.Expect(savedStop(g, run)).To(BeNil())
			} else {
				g.Expect(savedStop(g, run).Cause).To(Equal(c.cause))
			}
		})
	}
}

func TestWrongUsageBeforeTheWorkLeavesNoFolder(t *testing.T) {
	g, first, second := NewWithT(t), newRun(t), newRun(t)
	job := Job{Runs: []*Run{first, second}, Prepare: fail(usage.Errorf("no such release"))}
	reports, err := job.Execute(t.Context())
	g.Expect(err).To(MatchError(usage.Is, "wrong usage"))
	g.Expect(reports).To(BeNil())
	g.Expect(first.Out).NotTo(BeADirectory())
	g.Expect(second.Out).NotTo(BeADirectory())
}

func TestAnInterruptionOutranksTheErrorThatItCauses(t *testing.T) {
	g, run := NewWithT(t), newRun(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	job := Job{Runs: []*Run{run}, Prepare: succeed, Work: func(context.Context) error {
		interrupt()
		return usage.Errorf("half a file")
	}}
	g.Expect(job.Execute(ctx)).To(HaveLen(1))
	g.Expect(savedStop(g, run).Cause).To(Equal(results.Interrupted))
}

func TestOnlyTheRunWhoseSubjectCrashedIsBlamed(t *testing.T) {
	g, sound, crashing := NewWithT(t), newRun(t), newRun(t)
	job := Job{Runs: []*Run{sound, crashing}, Prepare: succeed, Work: func(ctx context.Context) error {
		g.Expect(sound.Try(ctx, noSetUp, noSetUp)).To(Succeed())
		g.Expect(sound.CloseEnvironments()).To(Succeed())
		return crashing.Try(ctx, noSetUp, func(ctx context.Context, attempt *Attempt) error {
			attempt.Abort(SubjectFault{&proc.ExitError{Name: "the subject", Reason: "exited"}})
			return ctx.Err()
		})
	}}
	g.Expect(job.Execute(t.Context())).To(HaveLen(2))
	g.Expect(savedStop(g, sound).Cause).To(Equal(results.HarnessFailed))
	g.Expect(savedStop(g, crashing).Cause).To(Equal(results.SubjectFailed))
}

func TestWorkThatAPauseSpoilsIsRepeatedInANewAttempt(t *testing.T) {
	g, run := NewWithT(t), newRun(t)
	var setUps, attempts []*Attempt
	setUp := always(func(attempt *Attempt) {
		setUps = append(setUps, attempt)
	})
	work := func(ctx context.Context, attempt *Attempt) error {
		attempts = append(attempts, attempt)
		if len(attempts) > 1 {
			return nil
		}
		g.Expect(exec.Command("sh", "-c", "kill -STOP $PPID; sleep 0.4; kill -CONT $PPID").Run()).To(Succeed())
		<-ctx.Done()
		attempt.Abort(errors.New("a lease has expired"))
		return errors.New("a watch has broken")
	}
	job := Job{Runs: []*Run{run}, Prepare: succeed, Work: func(ctx context.Context) error { return run.Try(ctx, setUp, work) }}
	g.Expect(job.Execute(t.Context())).To(HaveLen(1))
	g.Expect(run.Report.Stop).To(BeNil())
	g.Expect(run.Report.PausedSeconds).To(BeNumerically(">", 0))
	g.Expect(setUps).To(ContainElements(BeIdenticalTo(attempts[0]), BeIdenticalTo(attempts[1])))
	g.Expect(attempts[1].subfolder).To(HavePrefix("after-pause-"))
}

func TestCleanupsRunInReverseOrderAndTheirFailureIsReported(t *testing.T) {
	g, run := NewWithT(t), newRun(t)
	var closed []string
	setUp := always(func(attempt *Attempt) {
		for _, name := range []string{"main", "second"} {
			env := &Environment{run: run}
			for _, part := range []string{"cluster", "subject"} {
				env.Defer(func() error {
					closed = append(closed, name+" "+part)
					return fmt.Errorf("the %s %s is stuck", name, part)
				})
			}
			attempt.environments = append(attempt.environments, env)
		}
	})
	job := Job{Runs: []*Run{run}, Prepare: succeed, Work: func(ctx context.Context) error {
		g.Expect(run.Try(ctx, setUp, noSetUp)).To(Succeed())
		return run.CloseEnvironments()
	}}
	g.Expect(job.Execute(t.Context())).To(HaveLen(1))
	g.Expect(closed[:4]).To(Equal([]string{"second subject", "second cluster", "main subject", "main cluster"}))
	g.Expect(run.Report.Stop.Message).To(And(ContainSubstring("second subject is stuck"), ContainSubstring("main cluster is stuck")))
}

func TestAFailureToCloseNeitherHidesTheCauseNorPassesUnnoticed(t *testing.T) {
	g, stuck := NewWithT(t), errors.New("stuck")
	g.Expect(withCloseError(nil, nil)).To(BeNil())
	g.Expect(withCloseError(nil, stuck)).To(Equal(&results.Stop{Cause: results.HarnessFailed, Message: "stuck"}))
	crashed := &results.Stop{Cause: results.SubjectFailed, Message: "crashed"}
	g.Expect(withCloseError(crashed, stuck)).To(Equal(&results.Stop{Cause: results.SubjectFailed, Message: "crashed\nstuck"}))
}
