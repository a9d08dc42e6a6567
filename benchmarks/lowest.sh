#!/usr/bin/env bash
# Run the tests on the lowest version of each dependency that pyproject.toml allows.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sed -n 's/.*"\([a-z-][a-z-]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml | grep -v hatchling >"$work/lowest.txt"
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --constraint "$work/lowest.txt" ".[dev]"
# Old releases call what their own dependencies have since deprecated.
"$work/venv/bin/pytest" -p no:cacheprovider -W ignore::DeprecationWarning "$@"
