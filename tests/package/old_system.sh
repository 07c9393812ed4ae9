#!/usr/bin/env bash
# Runs ./dev with stand-ins for the package tools of Ubuntu 22.04, whose Highway is too old.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stand_in() {
  printf '#!/bin/sh\n%s\n' "$2" >"$work/$1"
  chmod +x "$work/$1"
}
stand_in dpkg-query 'exit 1'
stand_in sudo 'exec "$@"'
stand_in apt-get "echo \"\$*\" >>'$work/calls'"
stand_in apt-cache "case \$2 in libhwy-dev) echo '  Candidate: 0.16.0-2' ;; *) echo '  Candidate: 4:12.2.0-3' ;; esac"

if message=$(PATH="$work:$PATH" "$(dirname "$0")/../../dev" build 2>&1); then
  echo "dev went ahead: $message"
  exit 1
fi
echo "$message"
[[ $message == *"needs libhwy-dev 1.0, but this system offers 0.16.0-2"* && $(<"$work/calls") != *install* ]]
