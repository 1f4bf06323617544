package profile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	dottedPath   = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
)

func (p *Profile) checkStart() error {
	switch {
	case strings.TrimSpace(p.Name) == "":
		return p.root.Get("name").Errorf("the profile needs a name")
	case len(p.Command) == 0 && p.Image == "":
		return p.root.Get("command").Errorf("the profile needs a command, such as [./manager, --kubeconfig=$(KUBECONFIG)], or an image")
	case p.QPS < 0:
		return p.root.Get("qps").Errorf("qps can't be negative")
	case p.Bench != nil && notURL(p.Bench.Metrics):
		return p.root.Get("bench", "metrics").Errorf("metrics must be a URL, such as http://127.0.0.1:$(METRICS_PORT)/metrics")
	case p.Bench != nil && notURL(p.Bench.Pprof):
		return p.root.Get("bench", "pprof").Errorf("pprof must be a URL, such as http://127.0.0.1:$(METRICS_PORT)/debug/pprof")
	case notURL(p.Metrics):
		return p.root.Get("metrics").Errorf("metrics must be a URL, such as http://127.0.0.1:$(METRICS_PORT)/metrics")
	}
	taken := map[string]bool{Kubeconfig: true, Scratch: true, Host: true}
	declare := func(name string, at yamlfile.Value) error {
		if !variableName.MatchString(name) {
			return at.Errorf("%.80q is not the name of a variable, such as METRICS_PORT", name)
		} else if taken[name] {
			return at.Errorf("the variable %s is set already", name)
		}
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		if err := declare(name, p.root.Get("env", name)); err != nil {
			return err
		}
	}
	for i, name := range p.Ports {
		if err := declare(name, p.root.Get("ports", strconv.Itoa(i))); err != nil {
			return err
		}
		taken[name] = true
	}
	return nil
}

func notURL(text string) bool {
	return text != "" && !strings.HasPrefix(text, "http://") && !strings.HasPrefix(text, "https://")
}

func (k *Type) check(at yamlfile.Value) (workload.Kind, error) {
	if k.Group == "" || k.Version == "" || k.Kind == "" || strings.Contains(k.Group+k.Version, "/") {
		return workload.Kind{}, at.Errorf("this needs a group, a version and a kind, such as apps, v1 and DaemonSet")
	}
	return workload.Kind{Group: k.Group, Version: k.Version, Kind: k.Kind}, nil
}

func (p *Profile) checkWorkload() (err error) {
	w := p.Workload
	p.Mapping = workload.AppsV1()
	if w == nil {
		return nil
	}
	p.Mapping = workload.Mapping{Moved: map[workload.Field]workload.Path{}, Base: w.Base}
	if p.Mapping.Kind, err = w.check(p.root.Get("workload")); err != nil {
		return err
	}
	if w.Through != nil {
		through, err := w.Through.check(p.root.Get("workload", "through"))
		if err != nil {
			return err
		}
		p.Mapping.Through = &through
	}
	return cmp.Or(p.move("fields", w.Fields, workload.SpecFields()), p.move("status", w.Status, workload.StatusFields()))
}

func (p *Profile) move(key string, moved map[workload.Field]workload.Path, valid []workload.Field) error {
	maps.Copy(p.Mapping.Moved, moved)
	for _, field := range slices.Sorted(maps.Keys(moved)) {
		at, path := p.root.Get("workload", key, string(field)), string(moved[field])
		switch {
		case !slices.Contains(valid, field):
			return at.Unknown("field", string(field), names(valid))
		case path == "" && (field == workload.Template || field == workload.Ready):
			return at.Errorf("rollcall can't do without %s", field)
		case path != "" && (!dottedPath.MatchString(path) || !strings.Contains(path, ".")):
			return at.Errorf("%.80q is not a path such as %s; write null if there is no such field", path, field.Home())
		}
		for _, other := range valid {
			if theirs := string(p.Mapping.Path(other)); path != "" && theirs != "" && other != field && (within(path, theirs) || within(theirs, path)) {
				return at.Errorf("%s overlaps %s, which is at %s; move that too, or set it to null", path, other, theirs)
			}
		}
	}
	return nil
}

func within(path, outer string) bool { return strings.HasPrefix(path+".", outer+".") }

func (p *Profile) checkPromises(specs []string) error {
	for i, c := range p.Capabilities {
		at := p.root.Get("capabilities", strconv.Itoa(i))
		if !slices.Contains(workload.Capabilities(), c) {
			return at.Unknown("capability", string(c), names(workload.Capabilities()))
		} else if err := p.Mapping.Obstacle(c); err != nil {
			return at.Errorf("%v", err)
		}
	}
	p.Mapping.Capabilities = slices.Clone(p.Capabilities)
	if p.Capabilities == nil {
		p.Mapping.Capabilities = p.Mapping.Possible()
	}
	if len(p.LeaderElection) > 0 {
		p.Mapping.Capabilities = append(p.Mapping.Capabilities, workload.LeaderElection)
	}
	for _, id := range slices.Sorted(maps.Keys(p.KnownDeviations)) {
		if at := p.root.Get("knownDeviations", id); specs != nil && !slices.Contains(specs, id) {
			return at.Unknown("spec", id, specs)
		} else if strings.TrimSpace(p.KnownDeviations[id]) == "" {
			return at.Errorf("the deviation %s needs a reason", id)
		}
	}
	return nil
}

func names[Name ~string](list []Name) []string {
	texts := make([]string, len(list))
	for i, name := range list {
		texts[i] = string(name)
	}
	return texts
}
