package main

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/rogpeppe/go-internal/testscript"
)

// asCommand makes the test's executable behave as rollcall.
const asCommand = "rollcall"

func TestMain(m *testing.M) {
	if os.Args[0] == asCommand {
		main()
	}
	os.Exit(m.Run())
}

func command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	return &exec.Cmd{Path: self, Err: err, Args: append([]string{asCommand}, args...)}
}

func exitCodeOf(err error) int {
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}

func TestEachCommandHasExamplesWhoseFlagsItTakes(t *testing.T) {
	g := NewWithT(t)
	for _, c := range rootCommand().Commands() {
		g.Expect(c.Example).To(ContainSubstring(c.CommandPath()))
		for _, flag := range regexp.MustCompile(` --([a-z-]+)`).FindAllStringSubmatch(c.Example, -1) {
			g.Expect(c.Flag(flag[1])).NotTo(BeNil(), "%s%s", c.Name(), flag[0])
		}
	}
}

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARG... runs rollcall and checks its exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				c := command(args[1:]...)
				c.Dir, c.Stdout, c.Stderr = ts.MkAbs("."), ts.Stdout(), ts.Stderr()
				for _, name := range []string{"PATH", "TMPDIR", "ROLLCALL_CACHE", "ROLLCALL_SOURCES"} {
					c.Env = append(c.Env, name+"="+ts.Getenv(name))
				}
				if got := strconv.Itoa(exitCodeOf(c.Run())); got != args[0] {
					ts.Fatalf("the exit code is %s", got)
				}
			},
		},
	})
}
