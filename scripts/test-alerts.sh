#!/usr/bin/env bash
# Tests deploy/alerts.yml, and checks it against a real server and the manual. Needs promtool.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh

rules=deploy/alerts.yml
promtool check rules "$rules"
promtool test rules tests/alerts.yml

while read -r alert; do
  grep -q "alertname: $alert" tests/alerts.yml || fail "$alert has no test"
done < <(sed -n 's/.*- alert: //p' "$rules")
expect "each rule has a runbook" "$(grep -c -- '- alert:' "$rules")" "$(grep -c 'runbook_url:' "$rules")"
while IFS='#' read -r page anchor; do
  grep -q "^| <a id=\"$anchor\">" "$page" || fail "$page has no row $anchor"
done < <(sed -n 's/.*runbook_url: //p' "$rules")

build_binary
start_server --listen 127.0.0.1:0
rpc "$server_address" CreateGame '{}' >/dev/null
curl -sS --noproxy 127.0.0.1 "http://$server_address/metrics" >"$scratch/metrics"
while read -r metric; do
  grep -qE "^${metric}[ {]" "$scratch/metrics" || fail "the server has no metric $metric"
done < <(grep -oE 'tictactoe_[a-z_]+' "$rules" | sort -u)
echo "ok: the rules name real metrics and rows of the manual"
