#!/usr/bin/env bash
# Runs both Python examples against a real server, killing the leaderboard and the server on the
# way. Needs examples/requirements.txt.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh

export PYTHONPATH=$scratch TICTACTOE_API_KEY=a-key-for-this-test-only
python3 -m grpc_tools.protoc -I proto --python_out="$scratch" --grpc_python_out="$scratch" \
  tictactoe/v1/game.proto

play() { python3 examples/play.py "$server_address" "$@"; }

start_leaderboard() {
  python3 examples/leaderboard.py "$server_address" "$scratch/scores.db" >"$scratch/scores" &
  leaderboard_pid=$!
}

# expect_scores WHAT SCORES LAST_WINNER: waits for a user's first win, then compares all.
expect_scores() {
  eventually "$3 on the leaderboard" grep "'$3'" "$scratch/scores"
  expect "$1" "$2" "$(tail -n 1 "$scratch/scores")"
}

build_binary
start_server --listen 127.0.0.1:0 --api-key "$TICTACTOE_API_KEY"
start_leaderboard
expect "a game is played to its end" $'X O O\n. X .\n. . X\nann wins' "$(play one ann bob)"
expect_scores "a win is counted" "{'ann': 1}" ann
expect "a refusal has its reason" GAME_ALREADY_EXISTS "$(play one bob ann 2>&1 | cut -d: -f1)"

kill -KILL "$leaderboard_pid"
wait "$leaderboard_pid" 2>/dev/null || true
expect "every call can be repeated" "ann wins" "$(play one ann bob | tail -n 1)"
play two ann bob >/dev/null
play three bob ann >/dev/null
start_leaderboard
expect_scores "a restarted leaderboard counts each win once" "{'ann': 2, 'bob': 1}" bob

kill_server
python3 examples/play.py "$server_address" four cy ann >"$scratch/four" 2>&1 &
player_pid=$!
eventually "a retry" grep retrying "$scratch/four"
start_server --listen "$server_address" --api-key "$TICTACTOE_API_KEY"
wait "$player_pid" || fail "$(cat "$scratch/four")"
expect "a player waits out a server's restart" "cy wins" "$(tail -n 1 "$scratch/four")"
expect_scores "so does the leaderboard" "{'ann': 2, 'bob': 1, 'cy': 1}" cy
