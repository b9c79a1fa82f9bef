#!/usr/bin/env bash
# Measures every figure in docs/performance.md, in one run. Use an idle Linux machine.
#
# Usage: benches/all.sh BINARY, where BINARY is a release build of 0.1, to upgrade from.
# Needs Debian's PostgreSQL, and what each script names at its top.
set -euo pipefail
old_binary=$(realpath "${1:?give the binary of release 0.1}")
cd "$(dirname "$0")/.."
source scripts/lib/common.sh
source scripts/lib/postgres.sh

for program in etcd valkey-server nginx psql pgbench patroni pbrain-figrid; do
  has "$program" || fail "$program is not on the PATH"
done
ulimit -n 20000

measure() {
  printf '\n== [%4d s] %s\n' "$SECONDS" "$*"
  "$@"
}

# First, so that no build runs beside a measurement.
cargo build --release --quiet --bin tictactoe
cargo build --release --quiet --bench '*'

measure benches/compare.py
measure benches/floods.py
measure benches/clocks.py
measure benches/fairness.py
measure benches/growth.py
measure benches/growth.py --upgrade "$old_binary"
measure benches/lists.py
measure cargo bench --quiet --bench engine
measure benches/bots.py
measure benches/contests.py

start_postgres
measure benches/replicas.py "$postgres_url"
measure benches/floods.py --postgres "$postgres_url"
measure benches/clocks.py --postgres "$postgres_url"
measure benches/lists.py --postgres "$postgres_url"
measure benches/failover.py
measure benches/failover.py --patroni
