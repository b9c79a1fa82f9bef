#!/usr/bin/env bash
# Runs the README's grpcurl lines as written, against a server with default settings. So port
# 50051 must be free; if it is not, the script stops before it sends anything.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh
source scripts/lib/readme.sh

crash_and_restart() {
  kill_server
  start_server
}

build_binary
start_server
# The README says that the server may be killed at any point.
play_readme_game 127.0.0.1:50051 crash_and_restart

kill_server
start_server --share
expect "--share listens on every address" 0.0.0.0:50051 "$server_address"
expect "--share admits no stranger" Unauthenticated \
  "$(rpc 127.0.0.1:50051 GetGame '{"game_id": "demo"}' 2>&1 | grep -o -m 1 Unauthenticated)"
