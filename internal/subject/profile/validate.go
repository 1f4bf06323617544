package profile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	dottedPath   = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+$`)
)

// maxPollInterval keeps a run within hours.
const maxPollInterval = time.Minute

// CustomArea begins the ID of each of the user's own specs. Which there are depends on the run, and not on the profile.
const CustomArea = "custom/"

// validate returns the first error in the profile. It also sets p.Mapping, which the later checks depend on.
func (p *Profile) validate(specs []string) error {
	for _, step := range []func() error{
		p.validateExtends, p.validateSettings, p.validateVariables, p.mapWorkload, p.mapCapabilities,
		func() error { return p.validateDeviations(specs) }, p.validateWrites,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (p *Profile) validateSettings() error {
	const mustBeURL = "%s must be a URL, such as http://127.0.0.1:$(METRICS_PORT)/%s"
	bench := cmp.Or(p.Bench, &Bench{})
	account, limited := p.Account()
	switch {
	case strings.TrimSpace(p.Name) == "":
		return p.At("name").Errorf("the profile needs a name")
	case len(p.Command) == 0 && p.Image == "" && p.Extends == "":
		return p.At("command").Errorf("the profile needs a command, such as [./manager, --kubeconfig=$(KUBECONFIG)], or an image, or extends")
	case p.QPS < 0:
		return p.At("qps").Errorf("qps can't be negative")
	case limited && len(validation.IsDNS1123Label(account.Namespace))+len(validation.IsDNS1123Subdomain(account.Name)) > 0:
		return p.At("serviceAccount").Errorf("serviceAccount must be NAMESPACE/NAME, such as kube-system/daemon-set-controller, but is %.80q", p.ServiceAccount)
	case p.PollInterval != "" && (p.PollingPeriod() <= 0 || p.PollingPeriod() > maxPollInterval):
		return p.At("pollInterval").Errorf("pollInterval must be a time of at most %v, such as 5s, but is %.80q", maxPollInterval, p.PollInterval)
	case invalidURL(bench.Metrics):
		return p.At("bench", "metrics").Errorf(mustBeURL, "metrics", "metrics")
	case invalidURL(bench.Pprof):
		return p.At("bench", "pprof").Errorf(mustBeURL, "pprof", "debug/pprof")
	case invalidURL(p.Metrics):
		return p.At("metrics").Errorf(mustBeURL, "metrics", "metrics")
	}
	return nil
}

func invalidURL(text string) bool {
	return text != "" && !strings.HasPrefix(text, "http://") && !strings.HasPrefix(text, "https://")
}

func (p *Profile) validateVariables() error {
	env := slices.Sorted(maps.Keys(p.Env))
	portUses := map[string]int{}
	for i, name := range slices.Concat(env, p.Ports) {
		at := p.At("env", name)
		if i >= len(env) {
			at = p.At("ports", strconv.Itoa(i-len(env)))
			portUses[name]++
		}
		if !variableName.MatchString(name) {
			return at.Errorf("%.80q is not the name of a variable, such as METRICS_PORT", name)
		} else if portUses[name] > 1 || slices.Contains(builtInVariables, name) {
			return at.Errorf("the variable %s is set already", name)
		}
	}
	return nil
}

func (t *Type) toKind(at yamlfile.Value) (workload.Kind, error) {
	if t.Group == "" || t.Version == "" || t.Kind == "" || strings.Contains(t.Group+t.Version, "/") {
		return workload.Kind{}, at.Errorf("this needs a group, a version and a kind, such as apps, v1 and DaemonSet")
	}
	return workload.Kind{Group: t.Group, Version: t.Version, Kind: t.Kind}, nil
}

// mapWorkload validates the workload section, and sets p.Mapping from it.
func (p *Profile) mapWorkload() (err error) {
	w := p.Workload
	if w == nil {
		p.Mapping = workload.AppsV1()
		return nil
	}
	p.Mapping = workload.Mapping{Moved: map[workload.Field]workload.Path{}, Base: w.Base}
	if p.Mapping.Kind, err = w.toKind(p.At("workload")); err != nil {
		return err
	}
	if w.Through != nil {
		through, err := w.Through.toKind(p.At("workload", "through"))
		if err != nil {
			return err
		}
		p.Mapping.Through = &through
	}
	if err := p.mapFields("fields", w.Fields, workload.SpecFields()); err != nil {
		return err
	}
	return p.mapFields("status", w.Status, workload.StatusFields())
}

// mapFields validates the field paths under one key of the workload section, and adds them to p.Mapping.
func (p *Profile) mapFields(key string, moved map[workload.Field]workload.Path, valid []workload.Field) error {
	maps.Copy(p.Mapping.Moved, moved)
	for _, field := range slices.Sorted(maps.Keys(moved)) {
		at, path := p.At("workload", key, string(field)), moved[field]
		switch {
		case !slices.Contains(valid, field):
			return at.UnknownNameError("field", string(field), toStrings(valid))
		case path == "" && (field == workload.Template || field == workload.Ready):
			return at.Errorf("rollcall can't do without %s", field)
		case path != "" && !dottedPath.MatchString(string(path)):
			return at.Errorf("%.80q is not a path such as %s; write null if there is no such field", path, field.DefaultPath())
		}
		for _, other := range valid {
			if otherPath := p.Mapping.Path(other); other != field && overlap(string(path), string(otherPath)) {
				return at.Errorf("%s overlaps %s, which is at %s; move that too, or set it to null", path, other, otherPath)
			}
		}
	}
	return nil
}

// overlap reports whether two field paths are equal, or one is inside the other.
func overlap(a, b string) bool {
	return a != "" && b != "" && (strings.HasPrefix(a+".", b+".") || strings.HasPrefix(b+".", a+"."))
}

// mapCapabilities validates the listed capabilities, and sets those of p.Mapping.
func (p *Profile) mapCapabilities() error {
	for i, c := range p.Capabilities {
		at := p.At("capabilities", strconv.Itoa(i))
		if !slices.Contains(workload.Capabilities(), c) {
			return at.UnknownNameError("capability", string(c), toStrings(workload.Capabilities()))
		} else if err := p.Mapping.CheckCapability(c); err != nil {
			return at.Errorf("%v", err)
		}
	}
	p.Mapping.Capabilities = slices.Clone(p.Capabilities)
	if p.Capabilities == nil {
		p.Mapping.Capabilities = p.Mapping.PossibleCapabilities()
	}
	if len(p.LeaderElection) > 0 {
		p.Mapping.Capabilities = append(p.Mapping.Capabilities, workload.LeaderElection)
	}
	return nil
}

func (p *Profile) validateDeviations(specs []string) error {
	for _, id := range slices.Sorted(maps.Keys(p.KnownDeviations)) {
		at := p.At("knownDeviations", id)
		if specs != nil && !slices.Contains(specs, id) && !strings.HasPrefix(id, CustomArea) {
			return at.UnknownNameError("spec", id, specs)
		} else if strings.TrimSpace(p.KnownDeviations[id]) == "" {
			return at.Errorf("the deviation %s needs a reason", id)
		}
	}
	return nil
}

func (p *Profile) validateWrites() error {
	for i, w := range p.Writes {
		at := func(key string) yamlfile.Value { return p.At("writes", strconv.Itoa(i), key) }
		switch {
		case len(validation.IsDNS1123Subdomain(w.Resource)) > 0:
			const examples = "configmaps or widgets.example.com"
			return at("resource").Errorf("resource must be a plural in lower case, such as %s, but is %.80q", examples, w.Resource)
		case w.Namespace != "" && len(validation.IsDNS1123Label(w.Namespace)) > 0:
			return at("namespace").Errorf("%.80q is not the name of a namespace; leave the key out to allow them all", w.Namespace)
		case len(content.IsPathSegmentName(w.Name)) > 0 || strings.Contains(w.Name, "*"):
			return at("name").Errorf("%.80q is not the name of an object; leave the key out to allow them all", w.Name)
		}
	}
	return nil
}

func toStrings[Name ~string](list []Name) []string {
	return lists.Map(list, func(name Name) string { return string(name) })
}
