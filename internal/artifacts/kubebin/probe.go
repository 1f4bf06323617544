package kubebin

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/proc"
)

// refusal matches what a component of Kubernetes says of arguments that it doesn't accept.
var refusal = regexp.MustCompile(`(?im)^.*(unknown (shorthand )?flag|invalid argument|needs an argument|not take any arguments|bad flag syntax|feature).*$`)

// Refusal returns why a component of Kubernetes doesn't accept arguments, or "" if it does. It doesn't start the component,
// which parses its flags and sets its feature gates before it answers --version.
func Refusal(ctx context.Context, path string, args ...string) (string, error) {
	_, complaint, err := ask(ctx, path, append([]string{"--version"}, args...))
	var reason string
	for _, line := range refusal.FindAllString(complaint, -1) {
		if !strings.HasPrefix(line, " ") { // The usage text is indented.
			reason = strings.TrimPrefix(line, "Error: ")
		}
	}
	return reason, err
}

// KnowsGate reports whether a component of Kubernetes knows a feature gate. Its help would not tell of a gate that is GA.
func KnowsGate(ctx context.Context, path, gate string) (bool, error) {
	reason, err := Refusal(ctx, path, "--feature-gates="+gate+"=true")
	return !strings.Contains(reason, "unrecognized feature gate"), err
}

// ListsGate reports whether any program's help lists a feature gate, in the way of k8s.io/component-base.
func ListsGate(ctx context.Context, path, gate string) (bool, error) {
	out, _, err := ask(ctx, path, []string{"--help"})
	return regexp.MustCompile(`\b` + regexp.QuoteMeta(gate) + `=true\|false`).MatchString(out), err
}

// ask runs a program that should answer at once. It returns all its output, and the same as a complaint if the program has failed.
// It returns an error only if the file can't be run or ctx is done.
func ask(ctx context.Context, path string, args []string) (output, complaint string, _ error) {
	limited, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	// An empty KUBECONFIG keeps a program that ignores the flag away from the user's own cluster.
	command := proc.Command{Name: path, Path: path, Args: args, Env: []string{"KUBECONFIG=/dev/null", "KUBERNETES_SERVICE_HOST="}}
	out, err := proc.CombinedOutput(limited, command)
	switch {
	case ctx.Err() != nil:
		return "", "", context.Cause(ctx)
	case errors.Is(err, proc.ErrCannotRun):
		return "", "", err
	case err != nil:
		return string(out), string(out), nil
	}
	return string(out), "", nil
}
