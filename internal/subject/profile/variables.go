package profile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

// Variables is values by name.
type Variables map[string]string

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// Expand replaces $(NAME) as in a pod's command: $$ gives $, and a name that has no value stays as it is.
// Names that the variables lack are looked up in rollcall's own environment, and those values become secrets.
func Expand(text string, variables Variables) string {
	return expand(text, func(name string) (string, bool) {
		if value, ok := variables[name]; ok {
			return value, true
		}
		value, ok := os.LookupEnv(name)
		secret.AddInherited(name, value)
		return value, ok
	})
}

// ExpandLikeKubelet is Expand without rollcall's own environment, as a kubelet does it.
func ExpandLikeKubelet(text string, variables Variables) string {
	return expand(text, func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	})
}

func expand(text string, lookUp func(name string) (string, bool)) string {
	return variableReference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := lookUp(match[2 : len(match)-1]); ok {
			return value
		}
		return match
	})
}

// AddSecrets makes the profile's secrets known, both as they are written and as they expand. Call it before anything
// of the profile is shown or stored.
func (p *Profile) AddSecrets() {
	secret.AddEnvironment()
	// These have no value yet, and none from rollcall's own environment.
	unset := Variables{}
	for _, name := range slices.Concat([]string{Kubeconfig, Scratch, Host}, p.Ports) {
		unset[name] = "$(" + name + ")"
	}
	environment := p.Environment(unset)
	for name, value := range p.Env {
		secret.AddVariable(name, value)
	}
	args := slices.Concat(p.Command, p.LeaderElection, []string{p.Metrics})
	if p.Bench != nil {
		args = slices.Concat(args, p.Bench.Args, []string{p.Bench.Metrics, p.Bench.Pprof})
	}
	secret.AddArgs(args)
	for i := range args {
		args[i] = Expand(args[i], environment)
	}
	secret.AddArgs(args)
}

// Environment is the given variables, and the profile's own, each of which may refer to those before it.
func (p *Profile) Environment(given Variables) Variables {
	all := Variables{}
	maps.Copy(all, given)
	inFileOrder := func(a, b string) int {
		first, second := p.root.Get("env", a), p.root.Get("env", b)
		return cmp.Or(cmp.Compare(first.Line, second.Line), cmp.Compare(first.Column, second.Column))
	}
	for _, name := range slices.SortedFunc(maps.Keys(p.Env), inFileOrder) {
		all[name] = Expand(p.Env[name], all)
		secret.AddVariable(name, all[name])
	}
	return all
}

// Literal escapes a text so that Expand gives it back.
func Literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// Environ lists the variables as NAME=VALUE, in order.
func (v Variables) Environ() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, name+"="+v[name])
	}
	return pairs
}

// Mentions reports whether the profile or its manifests refer to a variable.
func (p *Profile) Mentions(name string) bool {
	reference := []byte("$(" + name + ")")
	own, _ := json.Marshal(p.File) // Its checksum was made of this.
	return bytes.Contains(own, reference) || slices.ContainsFunc(p.objects, func(o yamlfile.Object) bool { return bytes.Contains(o.JSON, reference) })
}
