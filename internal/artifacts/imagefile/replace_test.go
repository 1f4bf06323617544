package imagefile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	. "github.com/onsi/gomega"
)

func TestOnlyAnImageOfOursIsReplaced(t *testing.T) {
	g, layer, out := NewWithT(t), filepath.Join(t.TempDir(), "layer"), filepath.Join(t.TempDir(), "out")
	g.Expect(CheckOut(out)).To(Succeed())
	tag, err := name.NewTag("example.com/a:1")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(WriteLayer(t.Context(), layer, []File{{Path: "a", Text: "a"}})).To(Succeed())
	g.Expect(WriteImage(t.Context(), out, tag, v1.Config{}, layer)).To(Succeed())
	g.Expect(CheckOut(out)).To(Succeed())
	g.Expect(CheckOut(layer)).To(MatchError(ContainSubstring("in the way")))
	g.Expect(os.WriteFile(out, []byte("notes"), 0o644)).To(Succeed())
	g.Expect(CheckOut(out)).To(MatchError(ContainSubstring("in the way")))
}
