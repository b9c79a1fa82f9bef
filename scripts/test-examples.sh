#!/usr/bin/env bash
# Runs both Python examples against a real server, killing the tournament and the server on the
# way. Needs examples/requirements.txt.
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

# games STATUS: the tournament's games, as the server lists them.
games() {
  rpc "$server_address" ListGames "{\"labels\": {\"tournament\": \"spring\"}, \"status\": $1}" \
    -H "authorization: Bearer $TICTACTOE_API_KEY"
}

clocks_run() { games 1 | grep -qE '"version": ([6-9]|[1-9][0-9])'; }

build_binary
start_server --listen 127.0.0.1:0 --api-key "$TICTACTOE_API_KEY"
expect "a game is played to its end" $'X O O\n. X .\n. . X\nann wins' "$(play one ann bob)"
expect "a refusal has its reason" GAME_ALREADY_EXISTS "$(play one bob ann 2>&1 | cut -d: -f1)"
expect "every call can be repeated" "ann wins" "$(play one ann bob | tail -n 1)"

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

expect "all six games end by a line, and none on time" 6 "$(games 0 | grep -c END_REASON_LINE)"
expect "the table counts each result once" "$(games 0 | python3 -c '
import json, sys
won = [game["players"][game["winner"] - 1]["userId"] for game in json.load(sys.stdin)["games"]]
for user in "ann", "bob", "cy": print(user, float(won.count(user)))')" "$(sort "$scratch/table")"
expect "the downtime is in the log" 1 \
  "$(env -C "$scratch" "$binary" export 2>/dev/null | grep -c -m 1 '"outage"')"
