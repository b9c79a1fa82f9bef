# shellcheck shell=bash
# What every script needs: a scratch folder, clean-up, assertions and a server.
# Source it from the project's root, after `set -euo pipefail`.

scratch=$(mktemp -d)
exit_commands=()

# Runs a command when the script ends, the latest first.
on_exit() { exit_commands=("$(printf '%q ' "$@")" "${exit_commands[@]}"); }

run_exit_commands() {
  local command
  for command in "${exit_commands[@]}"; do
    eval "$command" >/dev/null 2>&1 || true
  done
}

# Only jobs that still run: the id of one that has ended may be another process's by now.
stop_jobs() {
  local pid
  for pid in $(jobs -pr); do kill "$pid"; done
  wait
}

trap run_exit_commands EXIT
on_exit rm -rf "$scratch"
on_exit stop_jobs

has() { command -v "$1" >/dev/null; }

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# expect WHAT WANTED GOT
expect() {
  [[ $3 == "$2" ]] || fail "$1: wanted '$2', got '$3'"
  echo "ok: $1"
}

# eventually WHAT COMMAND...: waits up to a minute for the command to succeed.
eventually() {
  local what=$1 deadline=$((SECONDS + 60))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "timed out waiting for $what"
    sleep 0.1
  done
}

free_port() {
  python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# json_field NAME: a field of the JSON object on standard input.
json_field() { python3 -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$1"; }

# rpc ADDRESS METHOD JSON [GRPCURL FLAGS...]
rpc() { grpcurl -plaintext -max-time 30 -d "$3" "${@:4}" "$1" "tictactoe.v1.GameService/$2"; }

# Sets $binary to a fresh debug build.
build_binary() {
  cargo build --locked --quiet
  binary=$(realpath "${CARGO_TARGET_DIR:-target}/debug/tictactoe")
}

# start_server [FLAGS...]: serves $binary from the scratch folder, whatever TICTACTOE_ variables
# the caller has set. Sets $server_pid and $server_address.
start_server() {
  local log
  log=$(mktemp -p "$scratch")
  env -i -C "$scratch" "$binary" "$@" 2>"$log" &
  server_pid=$!
  eventually "the server's first line" grep -E 'listening on|error' "$log"
  server_address=$(sed -nE 's|.*listening on https?://([^ ]+).*|\1|p' "$log")
  [[ $server_address ]] || fail "the server did not start: $(cat "$log")"
  eventually "a healthy server" env -i "$binary" health --server "$server_address"
}

# Ends the server as a crash would.
kill_server() {
  kill -KILL "$server_pid"
  wait "$server_pid" 2>/dev/null || true
}
