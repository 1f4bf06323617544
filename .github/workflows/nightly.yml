name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  ROLLCALL_SOURCES: download,module

jobs:
  night:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Restore the Kubernetes binaries and Kruise
        id: cache
        uses: actions/cache/restore@v6
        with:
          path: ~/.cache/rollcall
          key: kubernetes-night-${{ hashFiles('.ci/nightly.yaml', 'fixtures/profiles/*') }}
          restore-keys: kubernetes-night-
      - run: make nightly OUT=results/runs/night
      - name: Write the summary
        if: always()
        run: |
          if ! cat results/runs/night/report.md >> "$GITHUB_STEP_SUMMARY"; then
            echo "## ✗ INFRASTRUCTURE: the nightly run never started; the log of make nightly says why" >> "$GITHUB_STEP_SUMMARY"
          fi
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: night
          path: results/runs
      # Save the cache even if the nightly run failed.
      - name: Save the Kubernetes binaries and Kruise
        if: ${{ !cancelled() && steps.cache.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v6
        with:
          path: ~/.cache/rollcall
          key: ${{ steps.cache.outputs.cache-primary-key }}

  # rollcall's own tests that don't fit into a pull request.
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        target: [cross, test-long, test-python, test-chromium, test-kind, test-kruise, test-source, bench]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Cache the Kubernetes binaries
        uses: actions/cache@v6
        with:
          path: ~/.cache/rollcall
          key: kubernetes-${{ matrix.target }}-${{ hashFiles('internal/artifacts/kubebin/release.go', 'fixtures/profiles/*') }}
      - run: make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
          CHROMIUM: google-chrome
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: runs-${{ matrix.target }}
          path: results/runs
          if-no-files-found: ignore
