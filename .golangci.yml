version: "2"

run:
  timeout: 15m
  build-tags: [kind, kruise, prometheus, chromium, source, python, long]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rollcall/rollcall]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions:
        # Closing what was only read, and printing to a terminal or a log.
        - (*os.File).Close
        - (*os.Root).Close
        - (io.Closer).Close
        - (*io.PipeWriter).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*github.com/gofrs/flock.Flock).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocritic:
      enabled-checks: [initClause]
    misspell:
      ignore-rules: [behaviour]
    # Each group imports only from itself and the groups above it, here and in docs/CONTRIBUTING.md. Tests may import any.
    depguard:
      rules:
        sys:
          list-mode: lax
          files: ["${base-path}/internal/sys/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: sys imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
        daemonset:
          list-mode: lax
          files: ["${base-path}/internal/daemonset/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: daemonset imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
        results:
          list-mode: lax
          files: ["${base-path}/results/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: results imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
            - github.com/rollcall/rollcall/results
        oracle:
          list-mode: lax
          files: ["${base-path}/internal/oracle/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: oracle imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
            - github.com/rollcall/rollcall/results
            - github.com/rollcall/rollcall/internal/oracle
        sim:
          list-mode: lax
          files: ["${base-path}/internal/sim/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: sim imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
            - github.com/rollcall/rollcall/results
            - github.com/rollcall/rollcall/internal/oracle
            - github.com/rollcall/rollcall/internal/sim
        artifacts:
          list-mode: lax
          files: ["${base-path}/internal/artifacts/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: artifacts imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
            - github.com/rollcall/rollcall/results
            - github.com/rollcall/rollcall/internal/oracle
            - github.com/rollcall/rollcall/internal/sim
            - github.com/rollcall/rollcall/internal/artifacts
        cluster:
          list-mode: lax
          files: ["${base-path}/internal/cluster/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: cluster imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
            - github.com/rollcall/rollcall/results
            - github.com/rollcall/rollcall/internal/oracle
            - github.com/rollcall/rollcall/internal/sim
            - github.com/rollcall/rollcall/internal/artifacts
            - github.com/rollcall/rollcall/internal/cluster
        subject:
          list-mode: lax
          files: ["${base-path}/internal/subject/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: subject imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
            - github.com/rollcall/rollcall/results
            - github.com/rollcall/rollcall/internal/oracle
            - github.com/rollcall/rollcall/internal/sim
            - github.com/rollcall/rollcall/internal/artifacts
            - github.com/rollcall/rollcall/internal/cluster
            - github.com/rollcall/rollcall/internal/subject
        output:
          list-mode: lax
          files: ["${base-path}/internal/output/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: output imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
            - github.com/rollcall/rollcall/results
            - github.com/rollcall/rollcall/internal/oracle
            - github.com/rollcall/rollcall/internal/sim
            - github.com/rollcall/rollcall/internal/artifacts
            - github.com/rollcall/rollcall/internal/cluster
            - github.com/rollcall/rollcall/internal/subject
            - github.com/rollcall/rollcall/internal/output
        public:
          list-mode: lax
          files: ["${base-path}/clusters/**", "${base-path}/fixtures/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: public imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
            - github.com/rollcall/rollcall/results
            - github.com/rollcall/rollcall/internal/oracle
            - github.com/rollcall/rollcall/internal/sim
            - github.com/rollcall/rollcall/internal/artifacts
            - github.com/rollcall/rollcall/internal/cluster
            - github.com/rollcall/rollcall/internal/subject
            - github.com/rollcall/rollcall/internal/output
            - github.com/rollcall/rollcall/clusters
            - github.com/rollcall/rollcall/fixtures
        testenv:
          list-mode: lax
          files: ["${base-path}/internal/testenv/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: testenv imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
            - github.com/rollcall/rollcall/results
            - github.com/rollcall/rollcall/internal/oracle
            - github.com/rollcall/rollcall/internal/sim
            - github.com/rollcall/rollcall/internal/artifacts
            - github.com/rollcall/rollcall/internal/cluster
            - github.com/rollcall/rollcall/internal/subject
            - github.com/rollcall/rollcall/internal/output
            - github.com/rollcall/rollcall/clusters
            - github.com/rollcall/rollcall/fixtures
            - github.com/rollcall/rollcall/internal/testenv
        suites-and-bench:
          list-mode: lax
          files: ["${base-path}/suites/**", "${base-path}/bench/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: suites-and-bench imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
            - github.com/rollcall/rollcall/results
            - github.com/rollcall/rollcall/internal/oracle
            - github.com/rollcall/rollcall/internal/sim
            - github.com/rollcall/rollcall/internal/artifacts
            - github.com/rollcall/rollcall/internal/cluster
            - github.com/rollcall/rollcall/internal/subject
            - github.com/rollcall/rollcall/internal/output
            - github.com/rollcall/rollcall/clusters
            - github.com/rollcall/rollcall/fixtures
            - github.com/rollcall/rollcall/internal/testenv
            - github.com/rollcall/rollcall/suites
            - github.com/rollcall/rollcall/bench
        tools:
          list-mode: lax
          files: ["${base-path}/tools/**", "!$test"]
          deny: [{pkg: github.com/rollcall/rollcall/, desc: tools imports only from itself and the groups above it}]
          allow:
            - github.com/rollcall/rollcall/internal/sys
            - github.com/rollcall/rollcall/internal/daemonset
            - github.com/rollcall/rollcall/results
            - github.com/rollcall/rollcall/internal/oracle
            - github.com/rollcall/rollcall/internal/sim
            - github.com/rollcall/rollcall/internal/artifacts
            - github.com/rollcall/rollcall/internal/cluster
            - github.com/rollcall/rollcall/internal/subject
            - github.com/rollcall/rollcall/internal/output
            - github.com/rollcall/rollcall/clusters
            - github.com/rollcall/rollcall/fixtures
            - github.com/rollcall/rollcall/internal/testenv
            - github.com/rollcall/rollcall/suites
            - github.com/rollcall/rollcall/bench
            - github.com/rollcall/rollcall/tools
        # These keep apart what is apart on purpose.
        reference:
          files: ["${base-path}/fixtures/internal/reference/**"]
          deny:
            - {pkg: github.com/rollcall/rollcall/internal/daemonset, desc: the reference controller shares no logic with the oracle}
            - {pkg: github.com/rollcall/rollcall/internal/oracle, desc: the reference controller shares no logic with the oracle}
        scheduler-helpers:
          files: ["$all", "!${base-path}/internal/sim/placement/**"]
          deny:
            - {pkg: k8s.io/component-helpers, desc: expectations never come from the subject's code; only the simulated scheduler may use it}
        simulated-scheduler:
          files: ["${base-path}/suites/**", "${base-path}/fixtures/**"]
          deny:
            - {pkg: github.com/rollcall/rollcall/internal/sim/placement, desc: what judges a subject shares no code with the scheduler}
        everywhere:
          deny:
            - {pkg: k8s.io/kubernetes, desc: expectations never come from the subject's code}
            - {pkg: k8s.io/client-go/kubernetes/fake, desc: test on a real API server}
  exclusions:
    rules:
      - {path: _test\.go, text: "dot-imports|ST1001"}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
