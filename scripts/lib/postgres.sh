# shellcheck shell=bash
# A throwaway server from Debian's PostgreSQL package. Source it after common.sh.

# Prints the folder of the newest installed version's programs, or fails.
postgres_programs() {
  local initdb
  initdb=$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1) || return
  dirname "$initdb"
}

# PostgreSQL refuses to run as root.
as_postgres() {
  if ((EUID == 0)); then env -C / runuser -u postgres -- "$@"; else "$@"; fi
}

# Starts a server on a free loopback port until the script ends. Sets $postgres_url.
start_postgres() {
  local programs folder port
  programs=$(postgres_programs) || fail "PostgreSQL is not installed"
  folder=$(as_postgres mktemp -d -p /tmp)
  on_exit rm -rf "$folder"
  port=$(free_port)
  as_postgres "$programs/initdb" -D "$folder/data" -U postgres --auth=trust --no-sync \
    --encoding=UTF8 --locale=C.UTF-8 >/dev/null
  on_exit as_postgres "$programs/pg_ctl" stop -D "$folder/data" -m immediate
  as_postgres "$programs/pg_ctl" start -s -D "$folder/data" -l "$folder/log" \
    -o "-h 127.0.0.1 -p $port -k $folder -c max_connections=400" || fail "$(cat "$folder/log")"
  export postgres_url=postgres://postgres@127.0.0.1:$port/postgres
}
