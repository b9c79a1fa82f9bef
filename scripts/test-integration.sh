#!/usr/bin/env bash
# Runs the walk that opens docs/integration.md, as written. Needs curl, jq and openssl.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh
export no_proxy=127.0.0.1

# first_block LANGUAGE: the first block of code in that language.
first_block() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`\$/q;/^\`\`\`/!p}" docs/integration.md; }

build_binary
# The manual starts the server with `cargo run -- FLAGS &`.
set_up=$(first_block sh | sed -E 's/^cargo run -- (.*) &$/start_server --listen 127.0.0.1:0 \1/')
TMPDIR=$scratch eval "$set_up"
first_block bash >"$scratch/walk.sh"
TICTACTOE_SERVER=http://$server_address \
  timeout 60 bash -eo pipefail "$scratch/walk.sh" >"$scratch/said" 2>"$scratch/errors" ||
  fail "$(cat "$scratch/said" "$scratch/errors")"

expect "each seat gets a link with a token" 2 "$(grep -c '&token=ey' "$scratch/said")"
expect "the first player is on turn" 1 "$(grep -c '^your turn in spring-1$' "$scratch/said")"
expect "the feed has the result" "u-481 won spring-1" "$(tail -n 1 "$scratch/said")"

# reason KEY RPC: why that call about the game is refused.
reason() {
  curl -sS -H "Authorization: Bearer $1" --json '{"gameId": "spring-1"}' \
    "http://$server_address/tictactoe.v1.GameService/$2" | jq -r .reason
}
expect "the feed's key cannot abort" NOT_PERMITTED "$(reason "${FEED_KEY:?}" AbortGame)"
expect "the backend's key cannot delete" NOT_PERMITTED "$(reason "${BACKEND_KEY:?}" DeleteGame)"
