#!/usr/bin/env bash
# Runs the README's grpcurl lines as written, against a server with default settings. So port
# 50051 must be free; if it is not, the script stops before it sends anything.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh

build_binary
start_server

winners=()
while read -r line; do
  reply=$(bash -c "$line" </dev/null) || fail "$line"
  if [[ $line == */Move* ]]; then winners+=("$(json_field winner <<<"$reply")"); fi
  # The README says that the server may be killed at any point.
  kill_server
  start_server
done < <(grep '^grpcurl ' README.md)

expect "the last move wins, and no other" "0 0 0 0 1" "${winners[*]}"
expect "the last call shows the board" "X O O,. X .,. . X" \
  "$(grep -oE '[XO.] [XO.] [XO.]' <<<"$reply" | paste -sd,)"

kill_server
start_server --share
expect "--share listens on every address" 0.0.0.0:50051 "$server_address"
expect "--share admits no stranger" Unauthenticated \
  "$(rpc 127.0.0.1:50051 GetGame '{"game_id": "demo"}' 2>&1 | grep -o -m 1 Unauthenticated)"
