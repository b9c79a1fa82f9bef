#!/bin/sh
# The entry point of the stand-in PostgreSQL image. It reads the official image's variables.
set -eu

export PGDATA="$PGDATA/cluster"
if [ ! -d "$PGDATA" ]; then
  echo "$POSTGRES_PASSWORD" >/tmp/password
  initdb -U "$POSTGRES_USER" --pwfile=/tmp/password --auth=scram-sha-256 --no-sync -E UTF8
  echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
  echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
fi
exec postgres -h '*' -k /tmp
