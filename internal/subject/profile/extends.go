package profile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

// keysWithExtends are the keys that a profile may have beside extends. The others say what the subject is, which its base has said.
var keysWithExtends = []string{
	"$schema", "extends", "name", "version", "args", "patches", "featureGates", "apiServerArgs", "env", "qps", "knownDeviations", "writes",
	"manifests", "serviceAccount", "pollInterval",
}

func (p *Profile) validateExtends() error {
	if p.Extends == "" {
		if len(p.Patches) > 0 {
			return p.At("patches").Errorf("patches go with extends, which names the release or checkout that they apply to")
		}
		return nil
	}
	entries, err := p.root.Entries()
	for _, entry := range entries {
		if !slices.Contains(keysWithExtends, entry.Key.Value) {
			return entry.Key.Errorf("a profile with extends takes %s from the subject that it extends", entry.Key.Value)
		}
	}
	return err
}

// At returns a place in the profile's file, for an error.
func (p *Profile) At(keys ...string) yamlfile.Value { return p.root.Get(keys...) }

// PatchPaths returns the paths of the profile's patches, and an error if one is not there.
func (p *Profile) PatchPaths() (paths []string, _ error) {
	for i, given := range p.Patches {
		path := p.ResolvePath(given)
		if _, err := os.Stat(path); err != nil {
			return nil, p.At("patches", strconv.Itoa(i)).Errorf("%v", err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// Extend puts the settings of a profile that extends p on top of p's own. The caller sees to its patches, gates and API server arguments.
func (p *Profile) Extend(top *Profile) {
	p.Name, p.Version, p.QPS = top.Name, cmp.Or(top.Version, p.Version), cmp.Or(top.QPS, p.QPS)
	p.ServiceAccount, p.PollInterval = cmp.Or(top.ServiceAccount, p.ServiceAccount), cmp.Or(top.PollInterval, p.PollInterval)
	p.objects = slices.Concat(p.objects, top.objects)
	p.Dir = cmp.Or(p.Dir, top.Dir)
	p.Args = slices.Concat(p.Args, top.Args)
	p.Writes = slices.Concat(p.Writes, top.Writes)
	p.Env, p.KnownDeviations = merged(p.Env, top.Env), merged(p.KnownDeviations, top.KnownDeviations)
	for _, name := range top.envOrder {
		if !slices.Contains(p.envOrder, name) {
			p.envOrder = append(p.envOrder, name)
		}
	}
	p.SHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(p.SHA256+top.SHA256)))
}

func merged(base, top map[string]string) map[string]string {
	if len(top) == 0 {
		return base
	}
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, top)
	return all
}
