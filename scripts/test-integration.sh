#!/usr/bin/env bash
# Runs the walk that opens docs/integration.md, as written. Needs curl and jq.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh

export TICTACTOE_API_KEY=a-key-for-this-test-only
build_binary
start_server --listen 127.0.0.1:0 --api-key "$TICTACTOE_API_KEY"
# shellcheck disable=SC2016 # The backticks are Markdown's.
sed -n '/^```bash$/,/^```$/{/^```/!p}' docs/integration.md >"$scratch/walk.sh"
no_proxy=127.0.0.1 TICTACTOE_SERVER=http://$server_address \
  timeout 60 bash -eo pipefail "$scratch/walk.sh" >"$scratch/said" 2>"$scratch/errors" ||
  fail "$(cat "$scratch/said" "$scratch/errors")"

expect "each seat gets a link with a token" 2 "$(grep -c '&token=ey' "$scratch/said")"
expect "the feed has the result" "u-481 won spring-1" "$(tail -n 1 "$scratch/said")"
