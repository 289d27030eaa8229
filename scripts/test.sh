#!/usr/bin/env bash
# Runs the tests of every module, then lists those skipped for want of a
# program. With TFSAFE_STRICT set, such a skip is a failure. Vetting is left to "make lint".
set -euo pipefail

TFSAFE_SKIPPED=$(mktemp)
export TFSAFE_SKIPPED
trap 'rm -f "$TFSAFE_SKIPPED"' EXIT

for module in $(find . -name go.mod -not -path '*/testdata/*' | sort -r); do
	go -C "$(dirname "$module")" test -count=1 -vet=off -timeout "${TFSAFE_TIMEOUT:-35m}" "$@" ./...
done

if [ -s "$TFSAFE_SKIPPED" ]; then
	echo "Skipped for want of a program:"
	sort -u "$TFSAFE_SKIPPED" | sed 's/^/  /'
	[ -z "${TFSAFE_STRICT:-}" ]
fi
