package profile

import (
	"bytes"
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

// Environment is the given variables, and the profile's own, which may refer to them.
func (p *Profile) Environment(given Variables) Variables {
	all := Variables{}
	maps.Copy(all, given)
	for name, value := range p.Env {
		all[name] = Expand(value, given)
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
