# What make nightly runs. docs/nightly.md has the keys.
specs:
  - controller: 1.25.3
  - controller: 1.30.3
  - controller: 1.33.4
  - controller: 1.34.3
    slow: true
  - controller: 1.37.2
  - controller: kruise
  - controller: reference
  - name: kind
    controller: 1.34.3
    cluster: kind
    baseline: 1.34.3
selftest: all
mutants: {shards: 20}
explore:
  - controller: reference
    duration: 3m
benchmarks:
  - baseline: 1.33.4
    controller: 1.34.3
    scenarios: [converge/1-daemonset, resync/pod-deleted, fanout/own-pod]
    repeat: 7
