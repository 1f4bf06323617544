package mutants

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/tools/internal/mutants/plant"
)

// unitTest is one of upstream's tests, as it runs with no mutant on.
type unitTest struct {
	name    string
	took    time.Duration
	reaches map[string]uint32
}

// A test may take slowFactor times as long with a mutant as without, and at least minTestTime, before it counts as hanging.
const slowFactor, minTestTime = 10, 20 * time.Second

var failedTest = regexp.MustCompile(`(?m)^--- FAIL: (\w+)`)

// runUnitTests runs, for each mutant, those of upstream's tests that reach it.
func (r *run) runUnitTests(ctx context.Context) error {
	pending := lists.Filter(r.verdicts, func(v *Verdict) bool { return !v.UnitTested })
	if len(pending) == 0 {
		return nil
	}
	tests, err := r.surveyUnitTests(ctx)
	if err != nil {
		return err
	}
	return forEach(ctx, r, "Running upstream's unit tests on each mutant", pending, runtime.GOMAXPROCS(0)+1, func(ctx context.Context, v *Verdict) error {
		failed, err := r.firstFailingTest(ctx, v.ID, lists.Filter(tests, func(t *unitTest) bool { return t.reaches[v.ID] > 0 }))
		if err != nil {
			return err
		}
		return r.update(v, func() { v.UnitTested, v.UnitTest = true, failed })
	})
}

// surveyUnitTests runs each test alone. They must all pass, or a failure would say nothing about a mutant.
func (r *run) surveyUnitTests(ctx context.Context) ([]*unitTest, error) {
	listed, err := proc.Output(ctx, r.testCommand("", "-test.list=^Test"))
	if err != nil {
		return nil, err
	}
	tests := lists.Map(strings.Fields(string(listed)), func(name string) *unitTest { return &unitTest{name: name} })
	return tests, forEach(ctx, r, "Finding what each unit test reaches", tests, runtime.GOMAXPROCS(0), func(ctx context.Context, t *unitTest) (err error) {
		began := time.Now()
		t.reaches, err = r.countDifferences(func(counts string) error {
			_, err := proc.Output(ctx, r.testCommand(plant.CountsVariable+"="+counts, "-test.run=^"+t.name+"$"))
			return err
		})
		t.took = time.Since(began)
		if err != nil {
			return fmt.Errorf("upstream's %s, with no mutant on: %w", t.name, err)
		}
		return nil
	})
}

// firstFailingTest returns the name of a test that fails with a mutant on, "a crash or a hang", or "" if all pass.
func (r *run) firstFailingTest(ctx context.Context, id string, tests []*unitTest) (string, error) {
	if len(tests) == 0 {
		return "", nil
	}
	timeout := minTestTime
	for _, t := range tests {
		timeout = max(timeout, slowFactor*t.took)
	}
	names := lists.Map(tests, func(t *unitTest) string { return t.name })
	command := r.testCommand(plant.EnabledVariable+"="+id, "-test.failfast", "-test.run=^("+strings.Join(names, "|")+")$", "-test.timeout="+(2*timeout).String())
	output, err := proc.CombinedOutput(ctx, command)
	switch failed := failedTest.FindSubmatch(output); {
	case ctx.Err() != nil, errors.Is(err, proc.ErrCannotRun):
		return "", errors.Join(context.Cause(ctx), err)
	case err == nil:
		return "", nil
	case failed != nil:
		return string(failed[1]), nil
	}
	return "a crash or a hang", nil
}

func (r *run) testCommand(variable string, args ...string) proc.Command {
	env := lists.Without([]string{plant.EnabledVariable + "=", variable}, "")
	return proc.Command{Name: "upstream's unit tests", Path: r.build.UnitTests, Args: args, Dir: r.work, Env: env}
}
