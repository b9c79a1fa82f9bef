#!/usr/bin/env bash
# Lists and calls the service with `buf curl`, which speaks Connect. Needs buf, jq and openssl.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh
export no_proxy=127.0.0.1

# check URL [FLAGS...]
check() {
  local url=$1 buf_curl=(buf curl "${@:2}")
  expect "$url lists the service" 1 \
    "$("${buf_curl[@]}" --list-methods "$url" | grep -c 'GameService/Move$')"
  expect "$url is healthy" SERVING \
    "$("${buf_curl[@]}" "$url/grpc.health.v1.Health/Check" | jq -r .status)"
  expect "$url starts a game" 3 \
    "$("${buf_curl[@]}" "$url/tictactoe.v1.GameService/CreateGame" | jq .game.size)"
}

build_binary
# Without TLS, buf itself refuses to use reflection unless it has this flag.
start_server --listen 127.0.0.1:0
check "http://$server_address" --http2-prior-knowledge
kill_server

export SSL_CERT_FILE=$scratch/cert.pem
openssl req -x509 -newkey rsa:2048 -nodes -keyout "$scratch/key.pem" -out "$SSL_CERT_FILE" \
  -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 2>/dev/null
url=https://127.0.0.1:$(free_port)
env -i -C "$scratch" "$binary" --listen "${url#https://}" --tls-cert cert.pem --tls-key key.pem \
  2>"$scratch/log" &
eventually "a healthy server" curl -fsS --cacert "$SSL_CERT_FILE" "$url/healthz"
check "$url"
