package harness

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// nodeChange returns a change to the node "n", which has a NoSchedule taint for each key.
func nodeChange(version string, taintKeys ...string) *history.Change {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: "n", ResourceVersion: version}}
	for _, key := range taintKeys {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	return &history.Change{Node: node}
}

func TestDescribeNodeChangesListsLossesFirst(t *testing.T) {
	before, after := nodeChange("1", "old", "kept").Node, nodeChange("2", "kept").Node
	before.Labels, after.Labels = map[string]string{"zone": "a"}, map[string]string{"zone": "b"}
	NewWithT(t).Expect(describeNodeChanges(before, after)).
		To(Equal([]string{"without label zone=a", "without taint old:NoSchedule", "with label zone=b"}))
}

func TestForeignNodeChanges(t *testing.T) {
	const ownVersion = "5"
	for name, c := range map[string]struct {
		before, after  *history.Change
		deleting, want string
	}{
		"a pod":                   {before: podChange(), after: removal(podChange())},
		"a new node with a taint": {after: nodeChange("1", "k")},
		"the spec's own taint":    {before: nodeChange("1"), after: nodeChange(ownVersion, "k")},
		"an existing taint":       {before: nodeChange("1", "k"), after: nodeChange("2", "k")},
		"a removed taint":         {before: nodeChange("1", "k"), after: nodeChange("2")},
		"the spec's own deletion": {before: nodeChange("1"), after: removal(nodeChange("2")), deleting: "n"},
		"a foreign taint":         {before: nodeChange("1"), after: nodeChange("2", "k"), want: "someone else put the taint k:NoSchedule on n"},
		"a foreign deletion":      {before: nodeChange("1"), after: removal(nodeChange("2")), deleting: "other", want: "someone else deleted n"},
	} {
		owned := ownedObjects{nodeWrites: map[history.Version]bool{5: true}, deleted: map[types.UID]bool{types.UID(c.deleting): true}}
		NewWithT(t).Expect(owned.foreignNodeChange(c.before, c.after)).To(Equal(c.want), name)
	}
}
