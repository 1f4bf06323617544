package kindrun

import (
	"encoding/json"
	"maps"
	"slices"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
)

// controllers are those that joining nodes, specs, webhooks and Jobs need. The list leaves out the DaemonSet controller, and
// pod GC, taint eviction and node lifecycle, which could do a subject's work for it. Unlike a list of those to
// switch off, it has the same names in every release.
const controllers = "bootstrapsigner,clusterrole-aggregation,csrapproving,csrsigning,deployment,endpoint,endpointslice,garbagecollector,job," +
	"namespace,persistentvolume-binder,pv-protection,pvc-protection,replicaset,root-ca-cert-publisher,serviceaccount,serviceaccount-token"

// configFor leaves out kindnet and kube-proxy, which are DaemonSets themselves. So the cluster comes up without a
// DaemonSet controller, and nothing that a subject does can break it.
func configFor(order Order) *v1alpha4.Cluster {
	config := &v1alpha4.Cluster{
		Networking: v1alpha4.Networking{DisableDefaultCNI: true, KubeProxyMode: "none"},
		Nodes:      []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}},
	}
	for range order.Workers {
		config.Nodes = append(config.Nodes, v1alpha4.Node{Role: v1alpha4.WorkerRole})
	}
	if order.StockControllers {
		return config
	}
	// Without leader election, a busy machine can't make a component step down.
	scheduler := flags{"kube-api-qps": "5000", "kube-api-burst": "5000", "leader-elect": "false"}
	manager := maps.Clone(scheduler)
	manager["controllers"] = controllers
	// With no kube-proxy, the API server has to call a webhook's pod directly.
	server := flags{"disable-admission-plugins": "TaintNodesByCondition", "enable-aggregator-routing": "true"}
	// kind applies the patch whose version it uses for the image's release.
	config.KubeadmConfigPatches = []string{
		patch("v1beta2", server, manager, scheduler),
		patch("v1beta3", server, manager, scheduler),
		patch("v1beta4", server.list(), manager.list(), scheduler.list()),
	}
	return config
}

type flags map[string]string

type flag struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (f flags) list() []flag {
	var list []flag
	for _, name := range slices.Sorted(maps.Keys(f)) {
		list = append(list, flag{name, f[name]})
	}
	return list
}

func patch[Args flags | []flag](version string, server, manager, scheduler Args) string {
	type component struct {
		ExtraArgs Args `json:"extraArgs"`
	}
	text, _ := json.Marshal(struct { // Strings always marshal.
		APIVersion string    `json:"apiVersion"`
		Kind       string    `json:"kind"`
		Server     component `json:"apiServer"`
		Manager    component `json:"controllerManager"`
		Scheduler  component `json:"scheduler"`
	}{"kubeadm.k8s.io/" + version, "ClusterConfiguration", component{server}, component{manager}, component{scheduler}})
	return string(text)
}
