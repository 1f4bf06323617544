package cluster

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Type is a value of --cluster.
type Type string

// The types of cluster.
const (
	Local    Type = "local"
	Kind     Type = "kind"
	Existing Type = "existing"
)

// typeInfo is all that rollcall knows of a type of cluster before it has a provider.
type typeInfo struct {
	name Type
	can  Capabilities
	// flags names the flags that only this type takes.
	flags []string
	open  func(ctx context.Context, options Options, footprint existing.Footprint, progress io.Writer) (Provider, error)
}

var types = []typeInfo{
	{Local, Capabilities{Dedicated: true, Disposable: true, Configurable: true}, nil, openLocal},
	{Kind, Capabilities{Dedicated: true, RunsContainers: true, LoadsImages: true}, []string{"node-image", "kubelets", "keep"}, openKind},
	{Existing, Capabilities{RunsContainers: true}, []string{"kubeconfig", "context", "allow-foreign-pods", "allow-disturbance"}, openExisting},
}

// Options is the cluster that the user asked for. The zero value is the local cluster.
type Options struct {
	Type Type

	// NodeImage is the image of kind's nodes. It defaults to kindest/node of the control plane's release.
	NodeImage string
	// Kubelets is how many of kind's nodes run pods.
	Kubelets int
	// Keep leaves the kind cluster up after the run.
	Keep bool

	// Kubeconfig and Context name the existing cluster.
	Kubeconfig, Context string
	// AllowForeignPods goes on even if the existing cluster's own workloads will put pods on the run's nodes.
	AllowForeignPods bool
	// AllowDisturbance goes on whatever the run's nodes may disturb on the existing cluster. It includes AllowForeignPods.
	AllowDisturbance bool
}

// Flags declares the flags that set the options, for a command that runs on the types of cluster that accepts returns true for.
// The options' present values are the defaults.
func (o *Options) Flags(accepts func(Capabilities) bool) *pflag.FlagSet {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	all.StringVar(&o.NodeImage, "node-image", o.NodeImage, "kind: the nodes' `IMAGE` (default: kindest/node of the release)")
	all.IntVar(&o.Kubelets, "kubelets", o.Kubelets, "kind: `N` nodes run pods (default 4)")
	all.BoolVar(&o.Keep, "keep", o.Keep, "kind: leave the cluster up, until rollcall clean")
	all.StringVar(&o.Kubeconfig, "kubeconfig", o.Kubeconfig, "existing: the `FILE` that names the cluster; KUBECONFIG and ~/.kube/config are never used")
	all.StringVar(&o.Context, "context", o.Context, "existing: the `NAME` of the context in that file (default: its current one)")
	all.BoolVar(&o.AllowForeignPods, "allow-foreign-pods", o.AllowForeignPods,
		"existing: go on even if the cluster's own workloads will put pods on the run's nodes")
	all.BoolVar(&o.AllowDisturbance, "allow-disturbance", o.AllowDisturbance,
		"existing: this cluster may be disturbed, so go on whatever the check before the run finds")

	accepted := lists.Filter(types, func(t typeInfo) bool { return accepts(t.can) })
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar((*string)(&o.Type), "cluster", string(o.Name()), "the `TYPE` of cluster: "+listTypes(accepted, "or"))
	for _, t := range accepted {
		for _, name := range t.flags {
			flags.AddFlag(all.Lookup(name))
		}
	}
	return flags
}

// Any accepts every type of cluster.
func Any(Capabilities) bool { return true }

// listTypes joins the types' names, with the conjunction before the last.
func listTypes(listed []typeInfo, conjunction string) string {
	names := lists.Map(listed, func(t typeInfo) string { return string(t.name) })
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
	}
	return names[0]
}

// Name returns the type of cluster, with the default filled in.
func (o Options) Name() Type { return cmp.Or(o.Type, Local) }

// info returns the zero typeInfo for an unknown type.
func (o Options) info() typeInfo {
	for _, t := range types {
		if t.name == o.Name() {
			return t
		}
	}
	return typeInfo{}
}

// Can returns the capabilities of the type of cluster. The options must be valid.
func (o Options) Can() Capabilities { return o.info().can }

// Validate refuses an unknown type, and an option that the type would ignore, since whoever gave it expects an effect.
func (o Options) Validate() error {
	if o.info().name == "" {
		return usage.Errorf("--cluster: %q is not one of %s", o.Type, listTypes(types, "and"))
	}
	given, defaults := o.Flags(Any), new(Options).Flags(Any)
	for _, t := range types {
		for _, flag := range t.flags {
			if t.name != o.Name() && given.Lookup(flag).DefValue != defaults.Lookup(flag).DefValue {
				return usage.Errorf("--%s goes with --cluster %s", flag, t.name)
			}
		}
	}
	if o.Kubelets < 0 || o.Kubelets > 100 {
		return usage.Errorf("--kubelets: %d is not from 1 to 100", o.Kubelets)
	}
	return nil
}

// Open returns a provider, and starts and creates nothing. A shared cluster is refused if the run, whose objects the
// footprint describes, lacks a permission there or would disturb it. The options must be valid.
func (o Options) Open(ctx context.Context, footprint existing.Footprint, progress io.Writer) (Provider, error) {
	return o.info().open(ctx, o, footprint, progress)
}
