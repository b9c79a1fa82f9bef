#!/usr/bin/env bash
# Runs the Python examples against a real server, killing the tournament and the server on the
# way. Needs examples/requirements.txt and jq.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh

export PYTHONPATH=$scratch TICTACTOE_API_KEY=a-key-for-this-test-only
python3 -m grpc_tools.protoc -I proto --python_out="$scratch" --grpc_python_out="$scratch" \
  tictactoe/v1/game.proto

play() { python3 examples/play.py "$server_address" "$@"; }

start_tournament() {
  python3 examples/tournament.py "$server_address" spring "$scratch/table.db" \
    >"$scratch/table" 2>>"$scratch/endings" &
  tournament_pid=$!
}

call() { rpc "$server_address" "$1" "$2" -H "authorization: Bearer $TICTACTOE_API_KEY"; }

# games STATUS: the tournament's games, as the server lists them.
games() {
  call ListGames "{\"labels\": {\"tournament\": \"spring\"}, \"status\": $1, \"with_boards\": true}"
}

wins() {
  games 0 | jq -r '[.games[] | .players[.winner - 1].userId] as $won |
    ("ann", "bob", "cy") as $user | "\($user) \($won | map(select(. == $user)) | length).0"'
}

clocks_run() { games 1 | grep -qE '"version": ([6-9]|[1-9][0-9])'; }

build_binary
start_server --listen 127.0.0.1:0 --api-key "$TICTACTOE_API_KEY"
expect "a game is played to its end" $'X O O\n. X .\n. . X\nann wins' "$(play one ann bob)"
expect "a refusal has its reason" GAME_ALREADY_EXISTS "$(play one bob ann 2>&1 | cut -d: -f1)"
expect "every call can be repeated" "ann wins" "$(play one ann bob | tail -n 1)"

echo h8i6e9 >"$scratch/openings"
"$binary" match starter --server "$server_address" --openings "$scratch/openings" --move-time 30s \
  --engine 'ann=python3 examples/engine.py' --bot easy >/dev/null
expect "the example engine plays both sides to the end" 2 \
  "$(call ListGames '{"labels": {"match": "starter"}}' | grep -cE 'END_REASON_(LINE|BOARD_FULL)')"

start_tournament
eventually "running clocks" clocks_run
kill_server
python3 examples/play.py "$server_address" two cy ann >"$scratch/two" 2>&1 &
player_pid=$!
# Longer than any clock has left: 5 s, and a second for each move so far.
sleep 15
start_server --listen "$server_address" --api-key "$TICTACTOE_API_KEY"
eventually "a result" grep END_REASON "$scratch/endings"
kill -KILL "$tournament_pid"
wait "$tournament_pid" 2>/dev/null || true
start_tournament
wait "$tournament_pid" || fail "$(cat "$scratch/endings")"
wait "$player_pid" || fail "$(cat "$scratch/two")"
expect "a player waits out a server's restart" "cy wins" "$(tail -n 1 "$scratch/two")"

expect "all twelve games end by a line, and none on time" 12 "$(games 0 | grep -c END_REASON_LINE)"
expect "each pair plays each opening from both sides" 12 \
  "$(games 0 | jq -c '.games[] | [.players[].userId, .cells[5 * 15 + 7] == 1 and .cells[6 * 15 + 7] == 2]' |
    sort -u | wc -l)"
expect "the table counts each result once" "$(wins)" "$(sort "$scratch/table")"

winner=$(games 0 | jq '.games[] | select(.gameId == "spring-0").winner')
call Arbitrate "{\"game_id\": \"spring-0\", \"ruling\": {\"overrule\": {\"winner\": $((3 - winner))}}}" >/dev/null
start_tournament
wait "$tournament_pid" || fail "$(cat "$scratch/endings")"
expect "an overruled result takes the place of the first" "$(wins)" "$(sort "$scratch/table")"

expect "the player who came scores a no-show" "12 cy 0.0" \
  "$(python3 examples/tournament.py "$server_address" autumn "$scratch/autumn.db" cy 2>/dev/null |
    awk '{ total += $2; last = $0 } END { print total, last }')"
expect "the downtime is in the log" 1 \
  "$(env -C "$scratch" "$binary" export 2>/dev/null | grep -c -m 1 '"outage"')"
