name: fleetwide
version: 1.10
command: [sleep, 600, --kubeconfig=$(KUBECONFIG), "--note=a/b 😀"]
env:
  DIR: $(SCRATCH)
  CERTS: $(DIR)/certs
ports: [METRICS_PORT]
manifests: [objects.yaml]
leaderElection: [--elect]
metrics: http://127.0.0.1:$(METRICS_PORT)/metrics
qps: 500
workload:
  group: example.com
  version: v1
  kind: Fleetwide
  fields:
    template: spec.pod
    maxSurge: null
  status:
    numberReady: status.ready
    numberMisscheduled: null
  through: {group: example.com, version: v1, kind: Batch}
  base:
    spec: {canary: false}
capabilities: [on-delete]
knownDeviations:
  placement/long-name: It puts the name into a label.
