package kindrun

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// controllers lists what joining nodes, specs, webhooks and Jobs need. It leaves out the DaemonSet controller, and pod GC,
// taint eviction and node lifecycle, which could do a subject's work for it. It is an allow list because these names,
// unlike those of the controllers to disable, are the same in every release.
const controllers = "bootstrapsigner,clusterrole-aggregation,csrapproving,csrsigning,deployment,endpoint,endpointslice," +
	"garbagecollector,job,namespace,persistentvolume-binder,pv-protection,pvc-protection,replicaset,root-ca-cert-publisher," +
	"serviceaccount,serviceaccount-token"

// Config describes a cluster to create. It is stored as JSON for rollcall clean, so its keys must not change.
type Config struct {
	Runtime     Runtime
	Name, Image string
	Workers     int
	// StockControllers leaves kube-controller-manager as kubeadm sets it up.
	StockControllers bool
	// Args are added to the arguments of the control plane's components.
	Args kubebin.Args `json:",omitzero"`
	// Kubeconfig is the file to write. No other kubeconfig is touched.
	Kubeconfig string
}

// kindConfig returns kind's own configuration for the cluster. It leaves out kindnet and kube-proxy, which are DaemonSets
// themselves. So the cluster comes up without a DaemonSet controller, and nothing that a subject does can break it.
func (c Config) kindConfig() *v1alpha4.Cluster {
	config := &v1alpha4.Cluster{
		Networking:   v1alpha4.Networking{DisableDefaultCNI: true, KubeProxyMode: "none"},
		FeatureGates: map[string]bool{},
		Nodes:        []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}},
	}
	for range c.Workers {
		config.Nodes = append(config.Nodes, v1alpha4.Node{Role: v1alpha4.WorkerRole})
	}
	if !c.StockControllers {
		// kind applies only the patch whose version it uses for the image's release.
		config.KubeadmConfigPatches = []string{c.kubeadmPatch("v1beta2"), c.kubeadmPatch("v1beta3"), c.kubeadmPatch("v1beta4")}
	}
	// This is how the kubelets get their gates. The scheduler knows those that all components do.
	for setting := range strings.SplitSeq(withArgs(nil, c.Args.Scheduler)["feature-gates"], ",") {
		if name, enabled, ok := strings.Cut(setting, "="); ok {
			config.FeatureGates[name] = enabled == "true"
		}
	}
	return config
}

// kubeadmPatch returns a merge patch that sets the components' flags in one version of kubeadm's ClusterConfiguration.
func (c Config) kubeadmPatch(version string) string {
	// Without leader election, a busy machine can't make a component step down.
	scheduler := map[string]string{"kube-api-qps": "5000", "kube-api-burst": "5000", "leader-elect": "false"}
	manager := maps.Clone(scheduler)
	manager["controllers"] = controllers
	// With no kube-proxy, the API server has to call a webhook's pod directly.
	server := map[string]string{"disable-admission-plugins": "TaintNodesByCondition", "enable-aggregator-routing": "true"}
	// The cluster is thrown away, and a busy disk must not make writes time out.
	etcd := map[string]string{"unsafe-no-fsync": "true"}

	component := func(flags map[string]string) map[string]any {
		if version != "v1beta4" {
			return map[string]any{"extraArgs": flags}
		}
		return map[string]any{"extraArgs": lists.Map(slices.Sorted(maps.Keys(flags)), func(name string) map[string]string {
			return map[string]string{"name": name, "value": flags[name]}
		})}
	}
	text, _ := json.Marshal(map[string]any{ // Strings always marshal.
		"apiVersion":        "kubeadm.k8s.io/" + version,
		"kind":              "ClusterConfiguration",
		"apiServer":         component(withArgs(server, c.Args.APIServer)),
		"controllerManager": component(withArgs(manager, c.Args.ControllerManager)),
		"scheduler":         component(withArgs(scheduler, c.Args.Scheduler)),
		"etcd":              map[string]any{"local": component(etcd)},
	})
	return string(text)
}

// listFlags add up when they are repeated on a command line. kubeadm takes each flag only once.
var listFlags = []string{"feature-gates", "runtime-config", "enable-admission-plugins", "disable-admission-plugins"}

// withArgs returns a copy of flags, which are by name, with the arguments of a command line added.
func withArgs(flags map[string]string, args []string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, flags)
	for i := 0; i < len(args); i++ {
		name, value, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		switch {
		case hasValue:
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			i++
			value = args[i]
		default:
			value = "true"
		}
		if all[name] != "" && slices.Contains(listFlags, name) {
			value = all[name] + "," + value
		}
		all[name] = value
	}
	return all
}
