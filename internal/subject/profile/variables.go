package profile

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

// Variables maps the names of variables to their values.
type Variables map[string]string

var builtInVariables = []string{Kubeconfig, Scratch, HostIP}

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// Expand replaces $(NAME) as in a pod's command: $$ gives $, and a name that has no value stays as it is. Names that variables
// lacks are looked up in rollcall's own environment, and those values are registered as secrets.
func Expand(text string, variables Variables) string { return expand(text, variables, true) }

// ExpandLikeKubelet is Expand without the lookup in rollcall's own environment.
func ExpandLikeKubelet(text string, variables Variables) string {
	return expand(text, variables, false)
}

func expand(text string, variables Variables, inherit bool) string {
	return variableReference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		name := match[2 : len(match)-1]
		if value, ok := variables[name]; ok {
			return value
		} else if value, ok := os.LookupEnv(name); ok && inherit {
			secret.AddInherited(name, value)
			return value
		}
		return match
	})
}

// AddSecrets registers the profile's secrets, as written and as expanded. Call it before the profile is displayed or stored.
func (p *Profile) AddSecrets() {
	secret.AddEnvironment()
	// The built-in variables and the ports have no value yet, and must not take one from rollcall's own environment.
	unset := Variables{}
	for _, name := range slices.Concat(builtInVariables, p.Ports) {
		unset[name] = "$(" + name + ")"
	}
	environment := p.Environment(unset)
	for name, value := range p.Env {
		secret.AddVariable(name, value)
	}
	args := slices.Concat(p.Command, p.Args, p.APIServerArgs, p.LeaderElection, []string{p.Metrics})
	if p.Bench != nil {
		args = slices.Concat(args, p.Bench.Args, []string{p.Bench.Metrics, p.Bench.Pprof})
	}
	secret.AddArgs(args)
	secret.AddArgs(lists.Map(args, func(arg string) string { return Expand(arg, environment) }))
}

// Environment returns the given variables together with the profile's env, in which each entry may refer to earlier entries.
func (p *Profile) Environment(given Variables) Variables {
	all := Variables{}
	maps.Copy(all, given)
	for _, name := range p.envOrder {
		all[name] = Expand(p.Env[name], all)
		secret.AddVariable(name, all[name])
	}
	return all
}

// Escape escapes a text so that Expand gives it back.
func Escape(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// UsesVariable reports whether the profile or its manifests refer to a variable.
func (p *Profile) UsesVariable(name string) bool {
	reference := []byte("$(" + name + ")")
	file, _ := json.Marshal(p.File) // This succeeded when the checksum was computed.
	inManifest := func(o yamlfile.Object) bool { return bytes.Contains(o.JSON, reference) }
	return bytes.Contains(file, reference) || slices.ContainsFunc(p.objects, inManifest)
}
