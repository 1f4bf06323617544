package profile

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/yamlfile"
)

// Variables is values by name.
type Variables map[string]string

var mention = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// Expand replaces $(NAME) as in a pod's command: $$ gives $, and a name that has no value stays as it is.
// Names that the variables lack are looked up in rollcall's own environment.
func Expand(text string, variables Variables) string {
	return mention.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		name := match[2 : len(match)-1]
		if value, has := variables[name]; has {
			return value
		} else if value, has := os.LookupEnv(name); has {
			return value
		}
		return match
	})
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
	}
	return all
}

// Literal escapes a text so that Expand gives it back.
func Literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// Pairs lists the variables as NAME=VALUE, in order.
func (v Variables) Pairs() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, name+"="+v[name])
	}
	return pairs
}

// Mentions reports whether the profile or its manifests refer to a variable.
func (p *Profile) Mentions(name string) bool {
	return slices.ContainsFunc(append(slices.Clip(p.documents), p.root), func(v yamlfile.Value) bool {
		text, _ := v.JSON() // Each has been converted before.
		return bytes.Contains(text, []byte("$("+name+")"))
	})
}
