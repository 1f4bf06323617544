package suites_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// ownRole lets a controller do all but delete pods.
const ownRole = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: agent}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: agent}
rules:
  - {apiGroups: ["", apps], resources: ["*"], verbs: [get, list, watch, create, update, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agent}
subjects: [{kind: ServiceAccount, namespace: default, name: agent}]
`

// The night runs the whole suite with that profile.
func TestUpstreamNeedsOnlyItsBootstrapRoleAndALease(t *testing.T) {
	t.Parallel()
	const focus = "leader-failover|ownership/orphans-adopted$|revisions/history-limit|refused-create-explained|rollout/rollback-without-restarts"
	report := run(t, suites.Options{Controller: "../docs/examples/rbac/rollcall.yaml", Focus: focus})
	expectOutcomes(t, report, nil)
	NewWithT(t).Expect(report.MissingRules).To(BeEmpty())
}

func TestAMissingRuleIsNamedAsTheCauseOfItsFailures(t *testing.T) {
	t.Parallel()
	g, profile := NewWithT(t), writeProfile(t, "{extends: 1.34.3, serviceAccount: default/agent, manifests: [rbac.yaml]}")
	g.Expect(os.WriteFile(filepath.Join(filepath.Dir(profile), "rbac.yaml"), []byte(ownRole), 0o644)).To(Succeed())
	failing := []string{"affinity/node-selector-label-removed", "rollout/replaces-every-pod"}
	// The last is refused its pods by admission, which is no missing rule.
	report := run(t, suites.Options{Controller: profile, Focus: strings.Join(failing, "|") + "|placement/node-name|reported-when-creates-refused"})
	expectOutcomes(t, report, failing)
	const rule = `{apiGroups: [""], resources: [pods], verbs: [delete]}`
	g.Expect(fmt.Sprint(report.MissingRules)).To(Equal("[" + rule + "]"))
	g.Expect(report.Causes).To(Equal([]results.FailureGroup{{Cause: "the subject lacks the RBAC rule " + rule, Specs: failing}}))
}

func TestAServiceAccountThatNothingNamesIsWrongInput(t *testing.T) {
	testcluster.SkipIfShort(t)
	t.Parallel()
	profile := writeProfile(t, "{extends: reference, serviceAccount: kube-system/daemonset-controller}")
	_, err := suites.Run(t.Context(), suites.Options{Controller: profile, Out: t.TempDir(), Focus: "node-name"})
	NewWithT(t).Expect(err).To(And(MatchError(usage.Is, "wrong usage"), MatchError(ContainSubstring("kube-system/daemonset-controller doesn't exist"))))
}
