package kindrun

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/log"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
)

func TestKubeadmGetsFlagsInTheFormOfEachAPIVersion(t *testing.T) {
	const asMaps = `{"apiVersion": "kubeadm.k8s.io/%s", "kind": "ClusterConfiguration",
		"apiServer": {"extraArgs": {"disable-admission-plugins": "TaintNodesByCondition", "enable-aggregator-routing": "true"}},
		"controllerManager": {"extraArgs": {"controllers": %q, "kube-api-burst": "5000", "kube-api-qps": "5000", "leader-elect": "false"}},
		"etcd": {"local": {"extraArgs": {"unsafe-no-fsync": "true"}}},
		"scheduler": {"extraArgs": {"kube-api-burst": "5000", "kube-api-qps": "5000", "leader-elect": "false"}}}`
	const asLists = `{"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration",
		"apiServer": {"extraArgs": [
			{"name": "disable-admission-plugins", "value": "TaintNodesByCondition"}, {"name": "enable-aggregator-routing", "value": "true"}]},
		"controllerManager": {"extraArgs": [{"name": "controllers", "value": %q}, %[2]s]},
		"etcd": {"local": {"extraArgs": [{"name": "unsafe-no-fsync", "value": "true"}]}},
		"scheduler": {"extraArgs": [%[2]s]}}`
	const shared = `{"name": "kube-api-burst", "value": "5000"}, {"name": "kube-api-qps", "value": "5000"},
		{"name": "leader-elect", "value": "false"}`
	g, config := NewWithT(t), Config{Workers: 2}.kindConfig()
	g.Expect(config.KubeadmConfigPatches).To(HaveExactElements(
		MatchJSON(fmt.Sprintf(asMaps, "v1beta2", controllers)),
		MatchJSON(fmt.Sprintf(asMaps, "v1beta3", controllers)),
		MatchJSON(fmt.Sprintf(asLists, controllers, shared)),
	))
	worker := HaveField("Role", v1alpha4.WorkerRole)
	g.Expect(config.Nodes).To(HaveExactElements(HaveField("Role", v1alpha4.ControlPlaneRole), worker, worker))
	g.Expect(Config{StockControllers: true}.kindConfig().KubeadmConfigPatches).To(BeEmpty())
}

func TestKubeadmGetsTheUsersArgumentsAndTheKubeletsTheirGates(t *testing.T) {
	g, config := NewWithT(t), Config{Args: kubebin.Args{
		APIServer: []string{"--disable-admission-plugins=Priority", "-v", "4", "--profiling", "--feature-gates=A=true", "--feature-gates=B=false"},
		Scheduler: []string{"--feature-gates=A=true"},
	}}.kindConfig()
	g.Expect(config.KubeadmConfigPatches[0]).To(ContainSubstring(`"apiServer":{"extraArgs":{"disable-admission-plugins":"TaintNodesByCondition,Priority",` +
		`"enable-aggregator-routing":"true","feature-gates":"A=true,B=false","profiling":"true","v":"4"}}`))
	g.Expect(config.FeatureGates).To(Equal(map[string]bool{"A": true}))
}

func TestTheContainersExistOnceTheNextStepBegins(t *testing.T) {
	g := NewWithT(t)
	logger := &stepLogger{Logger: log.NoopLogger{}, InfoLogger: log.NoopInfoLogger{}, provisioned: make(chan struct{})}
	for _, line := range []string{" • Ensuring node image  ...", " • Preparing nodes  ...", " ✓ Preparing nodes"} {
		logger.V(0).Infof("%s\n", line)
		g.Expect(logger.provisioned).NotTo(BeClosed(), line)
	}
	logger.V(0).Infof(" • Writing configuration  ...\n")
	g.Expect(logger.provisioned).To(BeClosed())
}
