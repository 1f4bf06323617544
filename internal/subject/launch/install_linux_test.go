package launch

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/sys/credentials"
)

// The subject prints its race where the detector would, by the last log_path, and in the part of its log that is left out.
const racingProfile = `
name: racing
env: {GORACE: halt_on_error=0 log_path=/dev/null}
command:
  - sh
  - -c
  - |
    [ "$GORACE" = "halt_on_error=0 log_path=/dev/null log_path=stderr" ] || exit 1
    echo . >> "$SCRATCH/starts"
    head -c 5000000 /dev/zero
    printf '\nWARNING: DATA RACE\nin start %d\n==================\n' $$(wc -l < "$SCRATCH/starts") >&2
    head -c 12000000 /dev/zero
`

func TestTheRacesOfEveryStartAreKeptThoughTheLogIsCapped(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	path, options := filepath.Join(dir, "profile.yaml"), InstallOptions{Kubeconfig: filepath.Join(dir, "kubeconfig"), Log: filepath.Join(dir, "log")}
	g.Expect(os.WriteFile(path, []byte(racingProfile), 0o644)).To(Succeed())
	p, err := profile.Load(path, nil)
	g.Expect(err).NotTo(HaveOccurred())
	// A profile without manifests sends nothing to its cluster.
	g.Expect(credentials.Access{URL: "https://cluster.invalid", Token: "a-token"}.WriteKubeconfig(options.Kubeconfig)).To(Succeed())
	options.AdminConfig, err = credentials.Load(options.Kubeconfig)
	g.Expect(err).NotTo(HaveOccurred())
	installation, err := Install(t.Context(), p, options)
	g.Expect(err).NotTo(HaveOccurred())
	for range 2 {
		instance, err := installation.Start(t.Context(), Replica{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(instance.Exit().Reason).To(Equal("exited with status 0"))
	}
	g.Expect(installation.Close()).To(Succeed())
	g.Expect(installation.RaceReports()).To(HaveExactElements("WARNING: DATA RACE\nin start 1", "WARNING: DATA RACE\nin start 2"))
}
