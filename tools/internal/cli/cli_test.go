package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

func TestExitCodesAndErrorLines(t *testing.T) {
	for name, c := range map[string]struct {
		args        []string
		err         error
		interrupted bool
		code        Exit
		stderr      string
	}{
		"success":                      {},
		"a verdict":                    {err: fmt.Errorf("wrapped: %w", Exit(1)), code: 1},
		"a verdict despite a signal":   {err: Exit(1), interrupted: true, code: 1},
		"an error after a signal":      {err: errors.New("cancelled"), interrupted: true, code: 130},
		"wrong usage is one line":      {err: usage.Errorf("first\n  second"), code: 2, stderr: "tool: first second\n"},
		"an unknown flag":              {args: []string{"--frob"}, code: 2, stderr: "tool: unknown flag: --frob; see tool --help\n"},
		"any other error":              {err: errors.New("first\nsecond"), code: 3, stderr: "tool: first\nsecond\n"},
		"an error with an escape code": {err: errors.New("\x1b[2J"), code: 3, stderr: "tool: \ufffd[2J\n"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if c.interrupted {
				cancel()
			}
			var stderr strings.Builder
			root := &cobra.Command{Use: "tool", RunE: func(*cobra.Command, []string) error { return c.err }}
			root.SetArgs(append([]string{}, c.args...)) // With nil, cobra would parse the test's own arguments.
			root.SetErr(&stderr)
			g := NewWithT(t)
			g.Expect(Run(ctx, root)).To(Equal(c.code))
			g.Expect(stderr.String()).To(Equal(c.stderr))
		})
	}
}
