name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  ROLLCALL_SOURCES: download,module

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Put conda on PATH, for the linters
        run: echo "$CONDA/condabin" >> "$GITHUB_PATH"
      - name: Cache the Kubernetes binaries
        uses: actions/cache@v6
        with:
          path: ~/.cache/rollcall
          key: kubernetes-tests-${{ hashFiles('internal/artifacts/kubebin/release.go') }}
      - name: Lint, test and selftest
        run: .ci/run
      - run: make conformance OUT=results/runs/conformance
        if: ${{ !cancelled() }}
      - name: Write the summary
        if: ${{ !cancelled() }}
        run: cat results/runs/conformance/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: runs
          path: results/runs
