// Package profile reads profiles: the files that say how to start a subject, and which capabilities it has.
package profile

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

// File is the format of a profile. docs/profile.schema.json is generated from its tags.
type File struct {
	Schema  string `json:"$schema,omitempty" jsonschema:"Where editors find this schema."`
	Name    string `json:"name,omitempty" jsonschema:"What reports call the subject. With extends it defaults to the name of the file."`
	Version string `json:"version,omitempty" jsonschema:"What reports give as its version."`

	Extends       string          `json:"extends,omitempty" jsonschema:"The subject that this one is a variant of, as --controller names it."`
	Patches       []string        `json:"patches,omitempty" jsonschema:"Patches to apply, in order, to the release or checkout that it extends."`
	Args          []string        `json:"args,omitempty" jsonschema:"Arguments to add after all others."`
	FeatureGates  map[string]bool `json:"featureGates,omitempty" jsonschema:"Feature gates, for the subject and for each component of the cluster that knows them."`
	APIServerArgs []string        `json:"apiServerArgs,omitempty" jsonschema:"Arguments to add to the API server's."`

	Command   []string          `json:"command,omitempty" jsonschema:"The program and its arguments, run without a shell. With an image, it replaces the container's."`
	Image     string            `json:"image,omitempty" jsonschema:"An image to run as a pod on kind."`
	Env       map[string]string `json:"env,omitempty" jsonschema:"Environment variables."`
	Ports     []string          `json:"ports,omitempty" jsonschema:"Names of variables that each get a free port."`
	Manifests []string          `json:"manifests,omitempty" jsonschema:"Files and folders of objects to create first, such as CRDs and webhooks."`

	ServiceAccount string `json:"serviceAccount,omitempty" jsonschema:"NAMESPACE/NAME of the service account whose rights the subject has. By default it has all."`
	PollInterval   string `json:"pollInterval,omitempty" jsonschema:"The longest time, such as 10s, that the subject waits before it looks for changes."`

	LeaderElection []string `json:"leaderElection,omitempty" jsonschema:"Arguments to add so that two replicas of the subject elect a leader."`
	Metrics        string   `json:"metrics,omitempty" jsonschema:"The URL of the subject's Prometheus metrics."`
	QPS            int      `json:"qps,omitempty" jsonschema:"The rate limit of the subject's API client, in requests a second."`
	Bench          *Bench   `json:"bench,omitempty" jsonschema:"What only benchmarks need."`

	Workload        *Workload             `json:"workload,omitempty" jsonschema:"The kind that the subject reconciles. By default it is apps/v1's DaemonSet."`
	Capabilities    []workload.Capability `json:"capabilities,omitempty" jsonschema:"What the subject promises. By default, all that its workload has fields for."`
	KnownDeviations map[string]string     `json:"knownDeviations,omitempty" jsonschema:"The specs that the subject is known to fail, by ID, each with a reason."`
	Writes          []Write               `json:"writes,omitempty" jsonschema:"Objects that the subject may write to, beyond those that a DaemonSet controller manages."`
}

// Bench is how a subject is started for benchmarks.
type Bench struct {
	Args    []string `json:"args,omitempty" jsonschema:"Arguments to add. They may name $(SUBJECT_QPS) and $(SUBJECT_BURST)."`
	Metrics string   `json:"metrics,omitempty" jsonschema:"The URL of the metrics, if only these arguments open it."`
	Pprof   string   `json:"pprof,omitempty" jsonschema:"The URL of Go's profiles, which ends in /debug/pprof."`
}

// Write names objects that a subject may write to, beyond those that a DaemonSet controller manages.
type Write struct {
	Resource  string `json:"resource" jsonschema:"The plural in lower case, followed by its API group if it has one: configmaps, or widgets.example.com."`
	Namespace string `json:"namespace,omitempty" jsonschema:"Only the objects in this namespace."`
	Name      string `json:"name,omitempty" jsonschema:"Only the objects of this name."`
}

// Type is the group, version and kind of an object.
type Type struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}

// Workload says how a subject's kind differs from apps/v1's DaemonSet.
type Workload struct {
	Type
	Fields  map[workload.Field]workload.Path `json:"fields,omitempty" jsonschema:"The path of each field of the spec that is elsewhere than in apps/v1, or null if there is none."`
	Status  map[workload.Field]workload.Path `json:"status,omitempty" jsonschema:"The path of each field of the status that is elsewhere than in apps/v1, or null if there is none."`
	Through *Type                            `json:"through,omitempty" jsonschema:"The kind that the workload owns, and that owns its pods."`
	Base    json.RawMessage                  `json:"base,omitempty" jsonschema:"Content that every workload gets, such as a required field."`
}

// Profile is a File that has been validated, with what rollcall derives from it.
type Profile struct {
	File
	// Dir is where relative paths start, and where the command runs.
	Dir     string
	SHA256  string
	Mapping workload.Mapping
	// Role, if set, runs rollcall's own executable in that role, in place of the command's program.
	Role proc.Role
	// BenchArgs is set by ForBench.
	BenchArgs []string
	// Upstream is true for a kube-controller-manager, of the given Release if that is known.
	Upstream bool
	Release  string
	// QPSFromArgs is true if the user's own arguments set the rate limit.
	QPSFromArgs bool
	// SelfContained is true if replicas of the subject are known to share no port or file.
	SelfContained bool
	// Notes is what a report must say about how the subject was chosen or built.
	Notes []string

	root yamlfile.Value
	// envOrder has the names of Env in the order of the file.
	envOrder []string
	// objects is the objects of all manifests.
	objects []yamlfile.Object
}

// The variables that every profile has.
const (
	// Kubeconfig is the path of the subject's kubeconfig.
	Kubeconfig = "KUBECONFIG"
	// Scratch is an empty directory for the subject's own use.
	Scratch = "SCRATCH"
	// HostIP is the address at which the API server reaches this machine.
	HostIP = "HOST_IP"
)

var profileKey = regexp.MustCompile(`(?m)^\W*(name|command|image|extends)"?\s*:`)

// IsProfile reports whether path is a profile rather than an executable, by its extension or else by its first 16 KiB.
func IsProfile(path string) bool {
	if yamlfile.HasExtension(path) {
		return true
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 16<<10)) // What can't be read is no profile.
	return !bytes.HasPrefix(start, []byte("#!")) && !bytes.Contains(start, []byte{0}) && profileKey.Match(start)
}

// Load reads a user's profile. specs is the IDs that its known deviations may name; nil allows any.
func Load(path string, specs []string) (*Profile, error) {
	documents, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	p, err := fromDocuments(path, documents, specs)
	if err != nil {
		return nil, err
	}
	return p, p.Resolve(dir)
}

// Parse reads a built-in profile. The caller fills in what is missing, and then calls Resolve.
func Parse(name string, text []byte, specs []string) (*Profile, error) {
	documents, err := yamlfile.Parse(name, text)
	if err != nil {
		return nil, err
	}
	return fromDocuments(name, documents, specs)
}

func fromDocuments(name string, documents []yamlfile.Value, specs []string) (*Profile, error) {
	if len(documents) == 0 {
		return nil, usage.Errorf("%s:1: the file is empty; a profile needs a name and a command", name)
	} else if len(documents) > 1 {
		return nil, documents[1].Errorf("a second document begins here, but a profile is only one")
	}
	p := &Profile{root: documents[0]}
	if err := p.root.DecodeStrict(&p.File); err != nil {
		return nil, err
	}
	if p.Extends != "" {
		p.Name = cmp.Or(p.Name, strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)))
	}
	if err := p.validate(specs); err != nil {
		return nil, err
	}
	p.envOrder = slices.SortedFunc(maps.Keys(p.Env), func(a, b string) int {
		first, second := p.At("env", a), p.At("env", b)
		return cmp.Or(cmp.Compare(first.Line, second.Line), cmp.Compare(first.Column, second.Column))
	})
	// The same content has the same checksum, however it was saved.
	content, err := json.Marshal(p.File)
	p.SHA256 = fmt.Sprintf("%x", sha256.Sum256(content))
	return p, err
}

// Resolve sets the profile's directory, registers its secrets, checks its program and reads its manifests.
func (p *Profile) Resolve(dir string) error {
	p.AddSecrets()
	p.Dir = dir
	if p.Image == "" && p.Extends == "" {
		if _, err := p.ProgramPath(); err != nil {
			return p.At("command", "0").Errorf("%v", err)
		}
	}
	return p.readManifests()
}

// ResolvePath returns a path that the profile has as it is seen from anywhere.
func (p *Profile) ResolvePath(given string) string {
	if filepath.IsAbs(given) {
		return given
	}
	return filepath.Join(p.Dir, given)
}

// ProgramPath returns the path of the command's executable. A bare name is looked up on PATH, and then in the profile's directory.
func (p *Profile) ProgramPath() (string, error) {
	program := Expand(p.Command[0], p.Environment(nil))
	if !strings.ContainsRune(program, filepath.Separator) {
		if found, err := exec.LookPath(program); err == nil {
			return found, nil
		} else if _, err := os.Stat(p.ResolvePath(program)); err != nil {
			const hint = `each argument is an item of its own, as in [sleep, "1"]`
			return "", fmt.Errorf("the program %q is neither on PATH nor in %s; %s", program, p.Dir, hint)
		}
	}
	return p.ResolvePath(program), kubebin.CheckExecutable(p.ResolvePath(program))
}

// Account returns the service account whose rights the subject has, and false if it has all rights.
func (p *Profile) Account() (_ types.NamespacedName, limited bool) {
	namespace, name, _ := strings.Cut(p.ServiceAccount, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}, p.ServiceAccount != ""
}

// PollingPeriod returns PollInterval, or 0 if there is none.
func (p *Profile) PollingPeriod() time.Duration {
	period, _ := time.ParseDuration(p.PollInterval) // An empty text gives 0.
	return period
}

// AddedArgs returns what follows the arguments of the command, or of the image's container. The user's own come last, and so win.
func (p *Profile) AddedArgs() []string { return slices.Concat(p.BenchArgs, p.Args) }

// AllArgs returns the subject's arguments as a report has them.
func (p *Profile) AllArgs() []string {
	return slices.Concat(p.Command[min(1, len(p.Command)):], p.AddedArgs())
}

// ForBench returns a copy of the profile as benchmarks start it. qps is the rate limit that the user asked for, or 0.
func (p *Profile) ForBench(qps int) (*Profile, error) {
	const limit, burst = "$(SUBJECT_QPS)", "$(SUBJECT_BURST)"
	bench, measured := *cmp.Or(p.Bench, &Bench{}), *p
	settable := slices.ContainsFunc(bench.Args, func(arg string) bool { return strings.Contains(arg, limit) })
	if qps > 0 && !settable {
		return nil, usage.Errorf("--subject-qps: the rate limit of %s can't be set; a profile takes it as %s in bench.args", p.Name, limit)
	}
	if qps > 0 && p.QPSFromArgs {
		return nil, usage.Errorf("--subject-qps: the arguments of %s set its rate limit already", p.Name)
	}
	if settable {
		measured.QPS = cmp.Or(qps, p.QPS, 5000)
	}
	// The burst is 1.5 times the rate, as in kube-controller-manager's defaults of 20 and 30.
	fill := strings.NewReplacer(limit, strconv.Itoa(measured.QPS), burst, strconv.Itoa(measured.QPS*3/2))
	measured.BenchArgs = lists.Map(bench.Args, fill.Replace)
	measured.Bench, measured.Metrics = &bench, cmp.Or(bench.Metrics, p.Metrics)
	return &measured, nil
}
