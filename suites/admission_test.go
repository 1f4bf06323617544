//go:build long

package suites_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rollcall/rollcall/internal/testenv/testcluster"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// controllerUser is the name under which the controller of a guardedCluster writes.
const controllerUser = "daemon-set-controller"

// guardedCluster is someone else's cluster, with policies for pods.
type guardedCluster struct {
	*WithT
	t          *testing.T
	kubeconfig string
	client     kubernetes.Interface
}

// startGuardedCluster runs the controller on an API server that has the given arguments too.
func startGuardedCluster(t *testing.T, controller, apiServerArgs string) *guardedCluster {
	testcluster.SkipIfShort(t)
	g, dir := NewWithT(t), t.TempDir()
	subject, err := fixtures.Resolve(t.Context(), fixtures.Choice{Controller: controller})
	g.Expect(err).NotTo(HaveOccurred())
	binaries, wrapper := subject.ControlPlane(), filepath.Join(dir, "kube-apiserver")
	g.Expect(os.WriteFile(wrapper, fmt.Appendf(nil, "#!/bin/sh\nexec '%s' \"$@\" %s\n", binaries.APIServer, apiServerArgs), 0o755)).To(Succeed())
	binaries.APIServer = wrapper
	local, err := clusters.StartLocal(t.Context(), clusters.LocalOptions{Binaries: binaries})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(local.Stop()).To(Succeed()) })
	config, err := credentials.Load(local.Kubeconfig())
	g.Expect(err).NotTo(HaveOccurred())
	c := &guardedCluster{g, t, local.Kubeconfig(), kubernetes.NewForConfigOrDie(config)}

	g.Expect(c.client.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: controllerUser},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: controllerUser}},
	}, metav1.CreateOptions{})).Error().To(Succeed())
	file, err := clientcmd.LoadFromFile(local.Kubeconfig())
	g.Expect(err).NotTo(HaveOccurred())
	file.AuthInfos["rollcall"].Impersonate = controllerUser
	own := filepath.Join(dir, "kubeconfig")
	g.Expect(clientcmd.WriteToFile(*file, own)).To(Succeed())
	running, err := subject.Start(t.Context(), own, filepath.Join(dir, "controller.log"))
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(running.Stop()).To(Succeed()) })
	return c
}

// refusePods has admission refuse new pods for which a CEL expression is true, and waits until it does.
func (c *guardedCluster) refusePods(name, expression string) {
	ctx, api, meta := c.t.Context(), c.client.AdmissionregistrationV1(), metav1.ObjectMeta{Name: name}
	c.Expect(api.ValidatingAdmissionPolicies().Create(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}}}},
		Validations: []admissionv1.Validation{{Expression: fmt.Sprintf("object.metadata.name != '%s' && !(%s)", name, expression), Message: "not here"}},
	}}, metav1.CreateOptions{})).Error().To(Succeed())
	c.Expect(api.ValidatingAdmissionPolicyBindings().Create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}, metav1.CreateOptions{})).Error().To(Succeed())
	probe := objects.Pod(name, "nowhere") // Only this policy refuses it, for its name.
	probe.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: "nowhere", UID: "nowhere"}}
	c.Eventually(func() error {
		_, err := c.client.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}, "1m", "100ms").Should(MatchError(ContainSubstring("'" + name + "'")))
}

func (c *guardedCluster) target() suites.Target {
	return suites.Target{Cluster: clusters.Options{Type: "existing", Kubeconfig: c.kubeconfig}}
}

func (c *guardedCluster) conformance(focus string) *results.Report {
	report, err := suites.Run(c.t.Context(), suites.Options{Target: c.target(), Focus: focus, Out: filepath.Join(c.t.TempDir(), "run")})
	c.Expect(err).NotTo(HaveOccurred())
	return report
}

func outcome(id string, outcome results.Outcome, reason string) OmegaMatcher {
	return And(HaveField("ID", id), HaveField("Outcome", outcome), HaveField("Reason", MatchRegexp(reason)))
}

func TestASpecThatTheClusterCannotStageIsSkipped(t *testing.T) {
	t.Parallel()
	c := startGuardedCluster(t, "1.34.3", "--disable-admission-plugins=ServiceAccount")
	// As OpenShift's do, this rule holds for the controller and not for the administrator.
	c.refusePods("restricted", "request.userInfo.username == '"+controllerUser+"' && "+
		"object.spec.?securityContext.?runAsUser.hasValue()")
	c.refusePods("no-bare-pods", "!has(object.metadata.ownerReferences)")

	report := c.conformance("carried-whole|others-pods-left-alone|when-creates-refused|placement/long-name")
	c.Expect(report.Specs).To(ConsistOf(
		outcome("placement/template-carried-whole", results.Pass, "^$"),
		outcome("ownership/others-pods-left-alone", results.Skipped, "admission control rejects.*'no-bare-pods'"),
		outcome("status/reported-when-creates-refused", results.Skipped, "service account is missing"),
		outcome("placement/long-name", results.Fail, "^$"), // What the subject gets wrong by itself still fails.
	))

	c.refusePods("no-volumes", "request.userInfo.username == '"+controllerUser+"' && has(object.spec.volumes)")
	report = c.conformance("carried-whole|one-pod-per-node")
	c.Expect(report.Specs).To(ConsistOf(
		outcome("placement/template-carried-whole", results.Skipped, "admission control rejects.*'no-volumes'"),
		outcome("placement/one-pod-per-node", results.Pass, "^$"),
	))
	c.Expect(report.Verdict).To(Equal(results.Partial))
}

// The reference controller writes no Events, so only a trial can show the refusal.
func TestAClusterThatRefusesAllPodsGivesNoVerdict(t *testing.T) {
	t.Parallel()
	c := startGuardedCluster(t, "reference", "")
	c.refusePods("no-pods", "true")
	report := c.conformance("one-pod-per-node")
	c.Expect(report.ExitCode()).To(Equal(3))
	c.Expect(report.Stop.Message).To(MatchRegexp("admission control rejects.*'no-pods'"))
}

func TestABenchmarkWhosePodsAreRefusedGivesNoVerdict(t *testing.T) {
	t.Parallel()
	c := startGuardedCluster(t, "1.34.3", "")
	c.refusePods("no-daemons", "request.userInfo.username == '"+controllerUser+"'")
	report, err := bench.Run(t.Context(), bench.Options{
		Target: c.target(), Scenarios: []string{"converge"}, Nodes: []int{2}, Out: filepath.Join(t.TempDir(), "run"),
	})
	c.Expect(err).NotTo(HaveOccurred())
	c.Expect(report.ExitCode()).To(Equal(3))
	c.Expect(report.Stop.Message).To(MatchRegexp("admission control rejects.*'no-daemons'"))
}
