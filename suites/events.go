package suites

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// events lists the specs about what kubectl describe tells a user whose pods don't come, or keep going. Nothing promises an Event.
func events() []spec {
	return []spec{{
		ID: "events/refused-create-explained", Level: advisory, Source: apiConventions + "#events", Needs: harness.OwnCluster, RealNodes: 1,
		Promise: "When a pod is refused, the DaemonSet gets a Warning with the API server's reason.",
		Run: func(t *test) {
			const account = "no-such-account"
			t.CreateNode()
			ds := t.CreateDaemonSet(objects.Spec(func(spec *corev1.PodSpec) { spec.ServiceAccountName = account }))
			ds.WaitForEvent("a Warning that names the missing service account", func(e *corev1.Event) bool {
				return e.Type == corev1.EventTypeWarning && strings.Contains(e.Message, account)
			})
			ds.UpdateTemplate("v2", objects.Spec(func(spec *corev1.PodSpec) { spec.ServiceAccountName, spec.DeprecatedServiceAccount = "", "" }))
			t.WaitForPodCount(1, "Ready pod", func() podList { return ds.Pods().Ready() })
		},
	}, {
		ID: "events/finished-pods-explained", Level: advisory, Source: apiConventions + "#events", Needs: harness.OwnCluster, ExtraTimeout: backOffDelay,
		Promise: "When a pod is deleted because it has failed or succeeded, the DaemonSet gets an Event that names the pod and says which.",
		Run: func(t *test) {
			ds, nodes, pods := setUpReadyPods(t, 2)
			t.SetPodState(pods[0], script.Fail)
			t.SetPodState(pods[1], script.Succeed)
			for i, word := range []string{"failed", "succeeded"} {
				ds.WaitForEvent("an Event which says that pod "+pods[i].Name+" has "+word, func(e *corev1.Event) bool {
					return strings.Contains(e.Message, pods[i].Name) && strings.Contains(strings.ToLower(e.Reason+e.Message), word)
				})
			}
			ds.WaitForReadyPods(nodes...)
		},
	}}
}
