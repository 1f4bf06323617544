package main

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheSecretsOfAWorkloadAndItsNodesAreInNoFileOfARun(t *testing.T) {
	const workload = "../../internal/sim/miniature/testdata/secrets.yaml"
	const node = "{apiVersion: v1, kind: Node, metadata: {name: a, annotations: {key: PLANTED}}, spec: {providerID: PLANTED}}"
	for name, args := range map[string][]string{"bench": {"converge"}, "upgrade": {"reference", "reference"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes := filepath.Join(t.TempDir(), "nodes.yaml")
			NewWithT(t).Expect(os.WriteFile(nodes, []byte(node), 0o644)).To(Succeed())
			s := startCommand(t, name, append(args, "--nodes=2", "--workload="+workload, "--nodes-from="+nodes)...)
			s.awaitReport(0)
			s.Expect(filesWith(s, s.out, `"args":["xxxxxxxxxxxxx"]`)).NotTo(BeEmpty(), "a history has the template")
			s.Expect(filesWith(s, s.out, "PLANTED")).To(BeEmpty())
			s.Expect(s.stdout.String()).NotTo(ContainSubstring("PLANTED"))
		})
	}
}
