#!/usr/bin/env bash
# Runs docker-compose.postgres.yml on a real engine, and restarts, stops and disconnects replicas while
# games go on. By default the images are stand-ins: see lib/docker.sh. Those for PostgreSQL and nginx hold
# this machine's programs, and nginx must be 1.25.1 or later.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh
source scripts/lib/docker.sh
source scripts/lib/postgres.sh
source scripts/lib/readme.sh

skip_without_docker
unset TICTACTOE_API_KEY
TICTACTOE_PORT=$(free_port)
TICTACTOE_HTTP_PORT=$(free_port)
export TICTACTOE_PORT TICTACTOE_HTTP_PORT COMPOSE_FILE=docker-compose.postgres.yml
export POSTGRES_PASSWORD='p@ss/word#of this test'
address=127.0.0.1:$TICTACTOE_PORT
won=$scratch/won

make_postgres_stand_in() {
  local root=$scratch/postgres programs files
  programs=$(postgres_programs) || fail "PostgreSQL is not installed"
  files=("$programs"/{postgres,initdb,pg_isready} "${programs%bin}"lib/{plpgsql,dict_snowball}.so)
  make_root "$root"
  add_libraries "$root" "${files[@]}"
  cp --parents -rL -t "$root" "${files[@]}" /usr/share/zoneinfo/UTC \
    "/usr/share/postgresql/$(basename "${programs%/bin}")"
  install -D scripts/lib/postgres-shim.sh "$root/bin/entrypoint"
  install -d -m 777 "$root/pgdata"
  echo 'postgres:x:999:999::/:/bin/sh' >"$root/etc/passwd"
  export POSTGRES_IMAGE=$project-postgres
  import_image "$root" "$POSTGRES_IMAGE" --change "ENV PATH=$programs:/bin" \
    --change 'USER postgres' --change 'CMD ["entrypoint"]'
}

make_nginx_stand_in() {
  local root=$scratch/nginx program
  program=$(PATH=$PATH:/usr/sbin type -P nginx) || fail "nginx is not installed"
  make_root "$root"
  # At its own path, from which it may look for its libraries.
  cp --parents -L -t "$root" "$program"
  add_libraries "$root" "$program"
  mkdir -p "$root"/{run,var/{lib,log,run,tmp}/nginx}
  echo 'nobody:x:65534:65534::/:/bin/sh' >"$root/etc/passwd"
  printf '%s:x:65534:\n' nogroup nobody >"$root/etc/group"
  export NGINX_IMAGE=$project-nginx
  import_image "$root" "$NGINX_IMAGE" \
    --change "CMD $program -p / -c /etc/nginx/nginx.conf -g 'daemon off;'"
}

# call METHOD JSON: tries again as a client should. Compiling the proto file spares a reflection call.
call() {
  local deadline=$((SECONDS + 60))
  until rpc "$address" "$1" "$2" -max-time 2 -import-path proto -proto tictactoe/v1/game.proto \
    2>>"$scratch/errors"; do
    ((SECONDS < deadline)) || fail "$1 $2: $(tail "$scratch/errors")"
    sleep 0.1
  done
}

# win ID: player 1 takes the diagonal.
win() {
  local version=0 cell reply
  for cell in 0 1 4 2 8; do
    version=$((version + 1))
    reply=$(call Move "{\"game_id\": \"$1\", \"player\": $((2 - version % 2)),
      \"row\": $((cell / 3)), \"col\": $((cell % 3)), \"expected_version\": $version}")
  done
  [[ $reply == *'"winner": 1'* ]] || fail "game $1 ended with $reply"
}

keep_playing() {
  local number=0
  until [[ -e $scratch/stop ]]; do
    number=$((number + 1))
    call CreateGame "{\"game_id\": \"$1-$number\"}" >/dev/null
    win "$1-$number"
    echo "$1-$number" >>"$won"
  done
}

has_won() { (($(wc -l <"$won") >= $1)); }

# Of three more games between two players, one was played wholly after now.
games_go_on() {
  eventually "games $1" has_won $(($(wc -l <"$won") + 3))
  echo "ok: games go on $1"
}

# http_status URL [CURL FLAGS...]
http_status() { curl --silent --max-time 30 --output /dev/null --write-out '%{http_code}' "$@"; }

# Kills the database, the replicas and the balancer at once.
crash_after_three_moves() {
  (($1 == 4)) || return 0
  compose kill -s SIGKILL
  compose ps --all --quiet | xargs docker wait >/dev/null
  start_all
}

start_all() {
  compose_up replica1 replica2 replica3
  eventually "the balancer" grpcurl -plaintext "$address" list
}

make_base_images
if [[ $images != official ]]; then
  make_postgres_stand_in
  make_nginx_stand_in
fi
compose_build
build_binary
start_all
expect "the port is on loopback only" "$address" "$(compose port balancer 50051)"
play_readme_game "$address" crash_after_three_moves
echo demo >"$won"

for port in "$TICTACTOE_PORT" "$TICTACTOE_HTTP_PORT"; do
  link=http://127.0.0.1:$port/#game=demo
  method=http://127.0.0.1:$port/tictactoe.v1.GameService/GetGame
  expect "a link to port $port opens in a browser" 200 "$(http_status "$link")"
  expect "the page can call there" 200 "$(http_status "$method" --json '{"game_id": "demo"}')"
  expect "the link opens in a terminal" wins "$(env -i "$binary" watch "$link" | grep -o -m 1 wins)"
  expect "buf curl lists the service there" 1 \
    "$(buf curl --http2-prior-knowledge --list-methods "${link%/*}" | grep -c GameService/Move)"
  expect "another site's page cannot pass for gRPC" 403 \
    "$(http_status "$method" -H 'Host: example.com' -H 'Content-Type: application/grpc' -d '')"
done

call CreateGame '{"game_id": "watched"}' >/dev/null
rpc "$address" WatchGame '{"game_id": "watched"}' >"$scratch/stream" &
watcher=$!
eventually "the stream's first message" grep -q watched "$scratch/stream"
win watched
wait "$watcher"
expect "a stream passes the balancer" 5 "$(grep -c '"moved"' "$scratch/stream")"
echo watched >>"$won"

players=()
for name in a b; do
  keep_playing "$name" &
  players+=($!)
done
games_go_on "with three replicas"
for service in replica1 replica2 replica3; do
  compose restart "$service"
  eventually "$service to serve again" compose exec -T "$service" tictactoe health
  games_go_on "after $service was restarted"
done
compose stop replica1
expect "a stop is clean" 0 "$(inspect replica1 '{{.State.ExitCode}}')"
games_go_on "with one replica stopped"
cut_off=$(compose ps --quiet replica2)
docker network disconnect "${project}_default" "$cut_off"
games_go_on "with another disconnected"
docker network connect --alias replica2 "${project}_default" "$cut_off"
compose start replica1
compose kill -s SIGKILL replica3
games_go_on "when those two are back and the third is killed"
for service in replica1 replica2; do
  eventually "$service to serve again" compose exec -T "$service" tictactoe health
done

touch "$scratch/stop"
for player in "${players[@]}"; do wait "$player"; done
games=$(wc -l <"$won")
expect "no retry was refused" "" \
  "$(grep 'Code:' "$scratch/errors" | grep -vE 'Unavailable|DeadlineExceeded|Internal' || true)"
expect "the log holds what was acknowledged, and obeys the rules" \
  "sound: replayed $((6 * games)) events of $games games" \
  "$(compose exec -T replica2 tictactoe verify | sed 's/ in .*//')"
