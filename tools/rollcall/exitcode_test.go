package main

import (
	"errors"
	"io"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/tools/internal/cli"
)

var (
	passedRun  = &results.Report{Specs: []results.Spec{{ID: "a/b", Level: results.Core, Outcome: results.Pass}}}
	failedRun  = &results.Report{Specs: []results.Spec{{ID: "a/b", Level: results.Core, Outcome: results.Fail}}}
	erroredRun = &results.Report{Specs: []results.Spec{{ID: "a/b", Level: results.Core, Outcome: results.Error}}}
)

func TestAVerdictAgainstTheSubjectOutranksAnError(t *testing.T) {
	notSaved := errors.New("the disk is full")
	for name, c := range map[string]struct {
		report    *results.Report
		err, want error
	}{
		"no result":              {nil, notSaved, notSaved},
		"a pass":                 {passedRun, nil, cli.Exit(0)},
		"a failure":              {failedRun, nil, cli.Exit(1)},
		"a pass and an error":    {passedRun, notSaved, notSaved},
		"a failure and an error": {failedRun, notSaved, cli.Exit(1)},
	} {
		root := &cobra.Command{}
		root.SetOut(io.Discard)
		root.SetErr(io.Discard)
		NewWithT(t).Expect(finish(root, c.report, c.err)).To(MatchError(c.want), name)
	}
}

func TestTheExitCodeOfSeveralRuns(t *testing.T) {
	for want, reports := range map[cli.Exit][]*results.Report{
		0: {passedRun, passedRun},
		1: {erroredRun, failedRun, erroredRun},
		3: {erroredRun, passedRun},
	} {
		NewWithT(t).Expect(combinedExitCode(reports)).To(Equal(want))
	}
}
