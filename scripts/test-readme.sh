#!/usr/bin/env bash
# Runs the README's grpcurl lines as written, against a server with default settings. So port
# 50051 must be free; if it is not, the script stops before it sends anything.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh

build_binary
# shellcheck disable=SC2119 # No flags, as in the README.
start_server

winners=()
while read -r line; do
  reply=$(bash -c "$line" </dev/null) || fail "$line"
  if [[ $line == */Move* ]]; then winners+=("$(json_field winner <<<"$reply")"); fi
  # The README says that the server may be killed at any point.
  kill_server
  # shellcheck disable=SC2119
  start_server
done < <(grep '^grpcurl ' README.md)

expect "the last move wins, and no other" "0 0 0 0 1" "${winners[*]}"
expect "the last call shows the board" "X O O,. X .,. . X" \
  "$(grep -oE '[XO.] [XO.] [XO.]' <<<"$reply" | paste -sd,)"
