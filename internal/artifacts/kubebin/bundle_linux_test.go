package kubebin

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/onsi/gomega"
)

func TestNodeBinariesHaveACacheEntryOfTheirOwn(t *testing.T) {
	g := gomega.NewWithT(t)
	f, downloads := mirror(t, sendWhole)
	node, err := f.FindNode(t.Context(), mirrored.String())
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(f.FindNode(t.Context(), mirrored.String())).To(gomega.Equal(node))
	g.Expect(downloads.Load()).To(gomega.BeEquivalentTo(len(nodeBundle.names)))
	g.Expect(f.cache.Releases()).To(gomega.BeEmpty())

	g.Expect(os.Truncate(filepath.Join(node, Kubeadm), 12)).To(gomega.Succeed())
	g.Expect(f.FindNode(t.Context(), mirrored.String())).To(gomega.Equal(node))
	g.Expect(os.ReadFile(filepath.Join(node, Kubeadm))).To(gomega.BeEquivalentTo(fakeBinary(mirrored.String())))
}
