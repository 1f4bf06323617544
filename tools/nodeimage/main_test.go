package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/rollcall/rollcall/tools/internal/cli"
)

func TestExitCodes(t *testing.T) {
	t.Setenv("ROLLCALL_CACHE", t.TempDir())
	t.Setenv("PATH", t.TempDir())
	dir := t.TempDir()
	out := filepath.Join(dir, "node.tar")
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx  context.Context
		args []string
		code cli.Exit
		says string
	}{
		{t.Context(), nil, cli.Usage, "--out is needed"},
		{t.Context(), []string{"--frob"}, cli.Usage, "see nodeimage --help"},
		{t.Context(), []string{"--out", out, "more"}, cli.Usage, "more"},
		{t.Context(), []string{"--out", dir}, cli.Usage, "not a regular file"},
		{t.Context(), []string{"--out", out, "--kubernetes", "latest"}, cli.Usage, "--kubernetes"},
		{t.Context(), []string{"--out", out, "--tag", "Two Words"}, cli.Usage, "--tag"},
		{t.Context(), []string{"--out", out}, cli.HarnessFailed, "mmdebstrap|Linux only"},
		{interrupted, []string{"--out", out}, cli.Interrupted, "^$"},
	} {
		g := gomega.NewWithT(t)
		var stdout, stderr strings.Builder
		command := newCommand()
		command.SetArgs(append([]string{}, c.args...))
		command.SetOut(&stdout)
		command.SetErr(&stderr)
		g.Expect(cli.Run(c.ctx, command)).To(gomega.Equal(c.code), "%q", c.args)
		g.Expect(stderr.String()).To(gomega.MatchRegexp(c.says))
		g.Expect(stdout.String()).To(gomega.BeEmpty())
		g.Expect(os.ReadDir(dir)).To(gomega.BeEmpty())
	}
}
