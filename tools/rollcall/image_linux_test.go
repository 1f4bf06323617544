//go:build kind

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/artifacts/shardimage"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/results"
)

// deployment runs kube-controller-manager as an operator's manifests would, with the in-cluster configuration.
const deployment = `apiVersion: v1
kind: Namespace
metadata: {name: mine}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager, namespace: mine}
spec:
  selector: {matchLabels: {app: manager}}
  template:
    metadata: {labels: {app: manager}}
    spec:
      serviceAccountName: manager
      containers:
        - name: manager
          image: example.com/shard:v1
          command: [/cache/kubernetes-v1.34.3-linux-%s/kube-controller-manager]
          args: [--controllers=daemonset, --leader-elect=false, --secure-port=$(PORT), --authorization-always-allow-paths=/metrics]
`

func TestKindRunsASubjectThatIsAnImage(t *testing.T) {
	g := NewWithT(t)
	container(t, nil, "load", "--input", buildShardImage(t))
	defer container(t, nil, "rmi", shardimage.DefaultTag)
	path := writeProfile(t, "name: in-a-pod\nimage: "+shardimage.DefaultTag+"\nmanifests: [deploy.yaml]\nports: [PORT]\nmetrics: https://127.0.0.1:$(PORT)/metrics\n")
	g.Expect(os.WriteFile(filepath.Join(filepath.Dir(path), "deploy.yaml"), fmt.Appendf(nil, deployment, runtime.GOARCH), 0o644)).To(Succeed())

	s := startConformance(t, onKind("--controller", path, "--kubelets=1", "--focus=one-pod-per-node|faults/(create-reply-lost|killed-between|api-server)")...)
	report := s.awaitReport(0)
	g.Expect(outcomes(report)).To(ConsistOf(results.Pass))
	g.Expect(report.Subject.SHA256).To(HaveLen(64))
	stored, err := history.Load(filepath.Join(s.out, report.Specs[0].History))
	g.Expect(stored.Events, err).To(ContainElement(Satisfy(func(e history.Event) bool { return e.Request != nil && e.Request.Verb == history.Create })))
	g.Expect(os.ReadFile(filepath.Join(s.out, "logs/subject.log"))).To(ContainSubstring("daemon"))
	g.Expect(os.ReadFile(filepath.Join(s.out, "logs/subject-metrics.txt"))).To(ContainSubstring("workqueue_adds_total"))

	crashing := writeProfile(t, "name: crashing\nimage: "+shardimage.DefaultTag+"\ncommand: [rollcall, frobnicate]\n")
	stop := startConformance(t, onKind("--controller", crashing, "--kubelets=1")...).awaitReport(1).Stop
	g.Expect(stop.Message).To(ContainSubstring("exited with status 2"))
	g.Expect(stop.Log).To(ContainElement(ContainSubstring("frobnicate")))
}
