#!/bin/sh
# For git bisect run, in a controller's own repository:
#
#   git bisect run /path/to/git-bisect.sh 'BUILD COMMAND' SUBJECT FOCUS [FLAG...]
#
# Keep this file outside that repository, since git bisect changes the work tree.
if [ $# -lt 3 ]; then
  echo "usage: git bisect run $0 'BUILD COMMAND' SUBJECT FOCUS [FLAG...]" >&2
  exit 128 # git bisect stops.
fi
build=$1 subject=$2 focus=$3
shift 3

sh -c "$build" || exit 125

out=$(mktemp -d "${TMPDIR:-/tmp}/git-bisect.XXXXXX") || exit 128
# Without --strict, a failure that is a known deviation would count as a good commit.
"${ROLLCALL:-rollcall}" conformance --strict --controller "$subject" --focus "$focus" --out "$out" "$@"
case $? in
  0)
    grep -q '"outcome": "pass"' "$out/report.json" || exit 125 # The spec was skipped or unsupported.
    rm -r "$out"
    ;;
  1) exit 1 ;;
  2 | 3) exit 125 ;; # This commit can't be judged.
  *) exit 128 ;;     # It was interrupted, or there is no rollcall.
esac
