package imagefile

import (
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	. "github.com/onsi/gomega"
)

func TestOnlyAnImageThatRollcallWroteIsReplaced(t *testing.T) {
	g, layer, out := NewWithT(t), filepath.Join(t.TempDir(), "layer"), filepath.Join(t.TempDir(), "out")
	g.Expect(CheckReplaceable(out)).To(Succeed())
	g.Expect(WriteLayer(t.Context(), layer, []File{{Path: "a", Text: "a"}})).To(Succeed())
	g.Expect(WriteImage(t.Context(), out, "example.com/a:1", v1.Config{}, layer)).To(Succeed())
	g.Expect(CheckReplaceable(out)).To(Succeed())
	g.Expect(CheckReplaceable(layer)).To(MatchError(ContainSubstring("in the way")))
	g.Expect(os.WriteFile(out, []byte("notes"), 0o644)).To(Succeed())
	g.Expect(CheckReplaceable(out)).To(MatchError(ContainSubstring("in the way")))
}
