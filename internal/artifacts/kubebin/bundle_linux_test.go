package kubebin

import (
	"os"
	"testing"

	"github.com/onsi/gomega"
)

func TestNodeBinariesHaveACacheEntryOfTheirOwn(t *testing.T) {
	g := gomega.NewWithT(t)
	f, downloads := mirror(t, whole)
	servers := Set{Version: served.String()}
	node, err := f.FindNode(t.Context(), servers)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(f.FindNode(t.Context(), servers)).To(gomega.Equal(node))
	g.Expect(downloads.Load()).To(gomega.BeEquivalentTo(len(nodeKit.names)))
	g.Expect(f.cache.Releases()).To(gomega.BeEmpty())

	g.Expect(os.Truncate(node.Kubeadm, 12)).To(gomega.Succeed())
	g.Expect(f.FindNode(t.Context(), servers)).To(gomega.Equal(node))
	g.Expect(os.ReadFile(node.Kubeadm)).To(gomega.BeEquivalentTo(stand(served.String())))
}
