package kindrun

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

// onlyOnPath makes shell scripts, by their names, the only commands that there are.
func onlyOnPath(t *testing.T, scripts map[string]string) {
	dir := t.TempDir()
	for name, script := range scripts {
		NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755)).To(Succeed())
	}
	t.Setenv("PATH", dir)
	t.Setenv(providerVariable, "")
}

func TestTheRuntimeIsChosenAsKindDoes(t *testing.T) {
	const realDocker, realPodman = "echo Docker version 28.0.1", "echo podman version 4.3.1"
	for script, want := range map[string]Runtime{
		realDocker:                     docker,
		realPodman:                     podman,
		"echo docker version 5.4.0":    podman,
		realDocker + `; [ "$1" = -v ]`: podman,
	} {
		onlyOnPath(t, map[string]string{"docker": script, "podman": realPodman})
		NewWithT(t).Expect(FindRuntime(t.Context())).To(Equal(want), script)
	}
	onlyOnPath(t, map[string]string{"docker": realPodman, "podman": realPodman})
	t.Setenv(providerVariable, "docker")
	NewWithT(t).Expect(FindRuntime(t.Context())).To(Equal(docker))
}

func TestAnUnpublishedImageFallsBackToOneOfTheSameSeries(t *testing.T) {
	g := NewWithT(t)
	onlyOnPath(t, map[string]string{"docker": `case "$*" in
		pull*:v1.37.0 | pull*:v1.37.6 | pull*:v1.36.4 | image*:v1.36.0) ;;
		*) echo manifest unknown >&2; exit 1 ;;
	esac`})
	for version, want := range map[string]string{"v1.37.2": "v1.37.0", "v1.37.4": "v1.37.6", "v1.37.0-rc.1": "v1.37.0",
		"v1.36.3": "v1.36.0"} {
		image, note, err := docker.NodeImage(t.Context(), "", version, nil)
		g.Expect(image, err).To(Equal(nodeRepository + want))
		g.Expect(note).To(And(ContainSubstring(version), ContainSubstring(image)))
	}
	g.Expect(docker.NodeImage(t.Context(), "", "v1.36.4", nil)).To(Equal(nodeRepository + "v1.36.4"))

	_, _, err := docker.NodeImage(t.Context(), "", "v1.38.1", nil)
	g.Expect(err).To(MatchError(And(ContainSubstring("manifest unknown"), ContainSubstring("kind build node-image v1.38.1"))))
	_, _, err = docker.NodeImage(t.Context(), nodeRepository+"v1.37.2", "v1.37.2", nil)
	g.Expect(err).To(MatchError(ContainSubstring("can't be pulled")), "an image that the user named has no fallback")
}

func TestEachRuntimeGetsItsOwnCommands(t *testing.T) {
	const list = "ps --all --quiet --filter label=io.x-k8s.kind.cluster=c\n"
	const script = `echo "$*" >>"$CALLS"; case "$1" in ps) echo id ;; volume) echo "v1 c-worker=true"; echo "v2 other-worker=true" ;; esac`
	for runtime, want := range map[Runtime]string{
		docker: "wait node\n" + list + "rm --force --volumes id\n",
		podman: "wait node --interval=2s\n" + list + "rm --force --volumes --time=0 id\n" +
			"volume ls --format {{.Name}} {{.Labels}}\nvolume rm --force v1\n",
	} {
		g, calls := NewWithT(t), filepath.Join(t.TempDir(), "calls")
		onlyOnPath(t, map[string]string{string(runtime): script})
		t.Setenv("CALLS", calls)
		g.Expect(runtime.Wait(t.Context(), "node")).To(Succeed())
		g.Expect(runtime.Delete("c")).To(Succeed())
		g.Expect(os.ReadFile(calls)).To(BeEquivalentTo(want))
	}
}
