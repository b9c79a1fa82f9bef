#!/usr/bin/env bash
# Runs the Dockerfile and docker-compose.yml on a real engine. lib/docker.sh describes the base
# images, of which the default ones compile nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh
source scripts/lib/docker.sh
source scripts/lib/readme.sh

skip_without_docker
unset TICTACTOE_API_KEY
TICTACTOE_PORT=$(free_port)
export TICTACTOE_PORT COMPOSE_FILE=docker-compose.yml
address=127.0.0.1:$TICTACTOE_PORT

crash_after_three_moves() {
  (($1 == 4)) || return 0
  compose kill -s SIGKILL
  expect "the server was killed" 137 "$(docker wait "$(compose ps --all --quiet tictactoe)")"
  compose_up tictactoe
}

# Prints the crates that the classic builder compiles after a change to a copy of the source.
recompiled() {
  mkdir "$scratch/changed"
  git ls-files --cached --others --exclude-standard | xargs cp -p --parents -t "$scratch/changed"
  echo '// A change.' >>"$scratch/changed/src/lib.rs"
  on_exit docker image rm "$project-changed"
  docker build --build-arg BUILDER_IMAGE --build-arg RUNTIME_IMAGE --tag "$project-changed" \
    "$scratch/changed" 2>&1 | sed -nE 's/.*Compiling[^ ]* ([^ ]+) .*/\1/p'
}

# The classic builder has the fewest ways to cache.
export DOCKER_BUILDKIT=0
make_base_images
started=$SECONDS
compose_build
if [[ $images != quick ]]; then
  echo "The image took $((SECONDS - started)) s to build."
  expect "a change to the source compiles only this crate" tictactoe "$(recompiled)"
fi
compose_up tictactoe
expect "the server is not root" 10001 "$(compose exec -T tictactoe id -u)"
expect "the port is on loopback only" "$address" "$(compose port tictactoe 50051)"
play_readme_game "$address" crash_after_three_moves
finished=$(rpc "$address" GetGame '{"game_id": "demo"}')

compose stop
expect "a stop is clean" 0 "$(inspect tictactoe '{{.State.ExitCode}}')"
compose down
export TICTACTOE_API_KEY=a-key-for-this-test-only
compose_up tictactoe
expect "the game outlives its container" "$finished" \
  "$(rpc "$address" GetGame '{"game_id": "demo"}' -H "authorization: Bearer $TICTACTOE_API_KEY")"
expect "a key that is set is required" Unauthenticated \
  "$(rpc "$address" GetGame '{"game_id": "demo"}' 2>&1 | grep -o -m 1 Unauthenticated)"
