package kind

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/cluster/kind/kindrun"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
)

// storedConfig is a configFile as every release has written it.
const storedConfig = `{"Runtime":"docker","Name":"rollcall-abcde","Image":"node:1","Workers":4,"StockControllers":true,"Kubeconfig":"admin"}`

func TestTheConfigFileKeepsItsKeys(t *testing.T) {
	config := kindrun.Config{Runtime: "docker", Name: "rollcall-abcde", Image: "node:1", Workers: 4, StockControllers: true,
		Kubeconfig: "admin"}
	NewWithT(t).Expect(json.Marshal(config)).To(MatchJSON(storedConfig))
}

func TestClean(t *testing.T) {
	const working = `echo "$*" >>"$CALLS"; echo container-1`
	for name, c := range map[string]struct {
		config, docker                 string
		live, deletesCluster, keepsDir bool
	}{
		"a kept cluster":       {config: storedConfig, docker: working, deletesCluster: true},
		"no config file":       {docker: working},
		"an incomplete config": {config: storedConfig[:20], docker: working},
		"a failing runtime":    {config: storedConfig, docker: "exit 1", keepsDir: true},
		"a live run":           {config: storedConfig, docker: working, live: true, keepsDir: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, bin, parent := NewWithT(t), t.TempDir(), t.TempDir()
			calls := filepath.Join(bin, "calls")
			g.Expect(os.WriteFile(filepath.Join(bin, "docker"), []byte("#!/bin/sh\n"+c.docker), 0o755)).To(Succeed())
			t.Setenv("PATH", bin)
			t.Setenv("TMPDIR", parent)
			t.Setenv("CALLS", calls)
			dir, err := tempdir.New(parent)
			g.Expect(err).NotTo(HaveOccurred())
			if c.config != "" {
				g.Expect(os.WriteFile(filepath.Join(dir.Path, "kind-cluster.json"), []byte(c.config), 0o600)).To(Succeed())
			}
			if c.live {
				defer func() { g.Expect(dir.Remove()).To(Succeed()) }()
			} else {
				g.Expect(dir.Abandon()).To(Succeed())
			}

			removed, err := Clean()
			g.Expect(err != nil).To(Equal(c.docker != working), "%v", err)
			switch {
			case c.keepsDir:
				g.Expect(removed).To(BeEmpty())
				g.Expect(dir.Path).To(BeADirectory())
			case c.deletesCluster:
				g.Expect(removed).To(HaveExactElements("the kind cluster rollcall-abcde", dir.Path))
				g.Expect(os.ReadFile(calls)).To(BeEquivalentTo(
					"ps --all --quiet --filter label=io.x-k8s.kind.cluster=rollcall-abcde\nrm --force --volumes container-1\n"))
			default:
				g.Expect(removed).To(HaveExactElements(dir.Path))
				g.Expect(dir.Path).NotTo(BeADirectory())
				g.Expect(calls).NotTo(BeAnExistingFile())
			}
		})
	}
}
