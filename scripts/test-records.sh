#!/usr/bin/env bash
# Plays the manual's first match, and reads its records with programs that are not ours. Needs the
# Python packages duckdb and sgfmill.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh

build_binary
start_server --listen 127.0.0.1:0
export TICTACTOE_SERVER=$server_address PATH=${binary%/*}:$PATH

first_match=$(sed -n '/^tictactoe match cup/,/[^\\]$/p' docs/contests.md)
bash -c "$first_match --json" >"$scratch/table.json"
rpc "$server_address" CreateGame '{"game_id": "no-show", "size": 15, "labels": {"match": "cup"},
  "players": [{"user_id": "=a,\n\"b]\\"}, {}]}' >/dev/null
rpc "$server_address" AbortGame '{"game_id": "no-show"}' >/dev/null
for format in csv results sgf; do
  tictactoe records --label match=cup --format "$format" >"$scratch/$format"
done
python3 tests/read_records.py "$scratch"
echo "ok: DuckDB and sgfmill find the match's table in its records"
