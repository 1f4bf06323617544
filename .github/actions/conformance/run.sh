#!/usr/bin/env bash
# Builds the rollcall that ships with the action, and judges INPUT_CONTROLLER from the current folder. It needs Go.
set -euo pipefail

out=${INPUT_OUT:-rollcall-run}
summary=${GITHUB_STEP_SUMMARY:-/dev/null}
temporary=$(mktemp -d)
trap 'rm -rf "$temporary"' EXIT

finish() {
  echo "exit-code=$1" >>"${GITHUB_OUTPUT:-/dev/null}"
  exit "$1"
}

without_a_run() {
  echo "## ! rollcall gave no verdict: $2" | tee -a "$summary" >&2
  finish "$1"
}

[ -n "${INPUT_CONTROLLER:-}" ] || without_a_run 2 "the input controller is empty"
flags=()
while IFS= read -r flag; do
  [ -z "${flag//[[:space:]]/}" ] || flags+=("${flag%$'\r'}")
done <<<"${INPUT_ARGS:-}"

# The job's own Go settings are for the controller's build. The go command fetches a newer toolchain if it needs one.
env -u GOFLAGS -u GOOS -u GOARCH GOWORK=off GOTOOLCHAIN=auto \
  go -C "$(dirname "$0")/../../.." build -buildvcs=false -o "$temporary/rollcall" ./tools/rollcall || without_a_run 3 "it could not be built"

# GitHub's runners have conda on PATH, which rollcall would ask before the official download.
export ROLLCALL_SOURCES=${ROLLCALL_SOURCES:-download,module}

code=0
"$temporary/rollcall" conformance --controller="$INPUT_CONTROLLER" --out="$out" ${flags[@]+"${flags[@]}"} || code=$?
if [ "$code" -eq 2 ] || [ ! -f "$out/report.md" ]; then
  without_a_run "$((code == 0 ? 3 : code))" "the step's log says why"
fi
cat -- "$out/report.md" >>"$summary"
finish "$code"
