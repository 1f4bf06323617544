package nodeimage

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/artifacts/imagefile"
)

func TestParseImageList(t *testing.T) {
	g := gomega.NewWithT(t)
	const list = `example.test/kube-apiserver:v1.34.3
example.test/kube-controller-manager:v1.34.3
example.test/kube-scheduler:v1.34.3
example.test/coredns/coredns:v1.12.1
example.test/pause:3.10.1
`
	g.Expect(parseImageList(list)).Error().To(gomega.MatchError("kubeadm lists no image for etcd"))
	names, err := parseImageList(list + "example.test/etcd:3.6.5-0\n")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(names[etcdName]).To(gomega.Equal("example.test/etcd:3.6.5-0"))
}

func TestTheNodeHasWhatKindReadsAndNoCNIConfiguration(t *testing.T) {
	g := gomega.NewWithT(t)
	files, err := nodeFiles("v1.34.3", "example.test/pause:9")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	byPath := map[string]imagefile.File{}
	for _, f := range files {
		byPath[f.Path] = f
		g.Expect(f.Path).NotTo(gomega.MatchRegexp(`^etc/cni/net\.d/.`))
		g.Expect(f.Executable).To(gomega.Equal(strings.HasPrefix(f.Path, "usr/local/sbin/")), f.Path)
	}
	g.Expect(byPath["kind/version"].Text).To(gomega.Equal("v1.34.3\n"))
	g.Expect(byPath["kind/manifests/default-storage.yaml"].Text).To(gomega.ContainSubstring("kind: StorageClass"))
	g.Expect(byPath["etc/containerd/config.toml"].Text).To(gomega.ContainSubstring(`sandbox_image = "example.test/pause:9"`))
}

func TestContainerdHasTheKubeletsCgroupDriver(t *testing.T) {
	g := gomega.NewWithT(t)
	for version, want := range map[string]string{"v1.23.6": "SystemdCgroup = false", "v1.24.0": "SystemdCgroup = true"} {
		files, err := nodeFiles(version, "")
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(slices.ContainsFunc(files, func(f imagefile.File) bool { return strings.Contains(f.Text, want) })).To(gomega.BeTrue(), version)
	}
}

func TestAFailureOfMmdebstrapComesWithItsRemedy(t *testing.T) {
	g := gomega.NewWithT(t)
	g.Expect(withRemedy(errors.New("E: unable to unshare"))).To(gomega.MatchError(gomega.ContainSubstring("run this as root")))
	g.Expect(withRemedy(errors.New("E: Failed to fetch InRelease"))).To(gomega.MatchError(gomega.ContainSubstring("archive reachable")))
	g.Expect(withRemedy(errors.New("E: disk full"))).To(gomega.MatchError("E: disk full"))
}

func layerOf(t *testing.T, files ...imagefile.File) string {
	path := filepath.Join(t.TempDir(), "layer")
	gomega.NewWithT(t).Expect(imagefile.WriteLayer(t.Context(), path, files)).To(gomega.Succeed())
	return path
}

func TestTheLoaderComesFromTheRootFilesystem(t *testing.T) {
	g := gomega.NewWithT(t)
	link := imagefile.File{Path: "usr/lib64/ld-linux-x86-64.so.2", Link: "elsewhere"}
	g.Expect(dynamicLoader(layerOf(t, link))).Error().To(gomega.MatchError(gomega.ContainSubstring("no dynamic loader")))
	g.Expect(dynamicLoader(layerOf(t, link, imagefile.File{Path: "usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2", Text: "code"}))).
		To(gomega.ConsistOf(imagefile.File{Path: "lib/ld-linux-x86-64.so.2", Executable: true, Text: "code"},
			imagefile.File{Path: "lib64", Link: "lib"}))
}
