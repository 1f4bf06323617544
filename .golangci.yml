version: "2"

run:
  timeout: 15m
  build-tags: [kind, kruise, prometheus, chromium]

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
        - (io.Closer).Close
        - (*io.PipeWriter).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*github.com/gofrs/flock.Flock).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    misspell:
      ignore-rules: [behaviour]
    # A package imports only from the layers above its own in docs/architecture.md.
    depguard:
      rules:
        history:
          list-mode: lax
          files: ["**/internal/history/**"]
          allow: [github.com/rollcall/rollcall/internal/secret]
          deny:
            - {pkg: github.com/rollcall/rollcall, desc: the record depends on nothing else}
        results:
          list-mode: lax
          files: ["${base-path}/results/**"]
          allow: [github.com/rollcall/rollcall/internal/history, github.com/rollcall/rollcall/internal/stats, github.com/rollcall/rollcall/internal/terminal, github.com/rollcall/rollcall/internal/usage]
          deny:
            - {pkg: github.com/rollcall/rollcall, desc: results stands above all that makes them}
        shared:
          files: ["${base-path}/internal/**", "!**/internal/testcluster/**", "!**/internal/upkeep/**", "!**/internal/merge/**", "!**/internal/selftest/**", "!**/internal/stage/**", "!**/internal/compare/**", "!**/internal/bisect/**", "!**/internal/upgrade/**", "!**/internal/nightly/**"]
          deny:
            - {pkg: github.com/rollcall/rollcall/clusters, desc: shared code stands above clusters}
            - {pkg: github.com/rollcall/rollcall/fixtures, desc: shared code stands above fixtures}
            - {pkg: github.com/rollcall/rollcall/suites, desc: shared code stands above suites}
            - {pkg: github.com/rollcall/rollcall/bench, desc: shared code stands above bench}
        clusters:
          files: ["${base-path}/clusters/**"]
          deny:
            - {pkg: github.com/rollcall/rollcall/fixtures, desc: clusters stands above fixtures}
            - {pkg: github.com/rollcall/rollcall/suites, desc: clusters stands above suites}
            - {pkg: github.com/rollcall/rollcall/bench, desc: clusters stands above bench}
        fixtures:
          files: ["${base-path}/fixtures/**"]
          deny:
            - {pkg: github.com/rollcall/rollcall/suites, desc: fixtures stands above suites}
            - {pkg: github.com/rollcall/rollcall/bench, desc: fixtures stands above bench}
        reference:
          files: ["**/fixtures/internal/reference/**"]
          deny:
            - {pkg: github.com/rollcall/rollcall/internal/daemon, desc: the reference controller shares no logic with its judges}
            - {pkg: github.com/rollcall/rollcall/internal/workload, desc: the reference controller shares no logic with its judges}
            - {pkg: github.com/rollcall/rollcall/internal/invariants, desc: the reference controller shares no logic with its judges}
        helpers:
          files: ["$all", "!**/internal/placement/**"]
          deny:
            - {pkg: k8s.io/component-helpers, desc: expectations never come from the subject's code; only the simulated scheduler may use it}
        judges:
          files: ["${base-path}/suites/**", "${base-path}/results/**", "${base-path}/fixtures/**", "**/internal/daemon/**", "**/internal/census/**", "**/internal/invariants/**", "**/internal/judge/**"]
          deny:
            - {pkg: github.com/rollcall/rollcall/internal/placement, desc: what judges a subject shares no code with the scheduler}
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
