# shellcheck shell=bash
# Runs Compose without an image registry. Source it after common.sh.
#
# The base images are stand-ins, made of this machine's files by `docker import`. The builder has
# no Rust: its `cargo` is cargo-shim.sh, which delivers a debug binary built on the host. So they
# cannot show that the official images exist, or that the release build works in them.
# REAL_IMAGES=1 pulls the official images and compiles in them.

: "${scratch:?source common.sh first}"
project=tictactoe-test-$$
touch "$scratch/empty.env"

skip_without_docker() {
  if ! timeout 30 docker info >/dev/null 2>&1; then
    echo "SKIPPED: no Docker engine answers"
    exit 0
  fi
}

# Compose on this run's own project, without the user's .env. COMPOSE_FILE picks other files.
compose() {
  local program=(docker-compose)
  if docker compose version >/dev/null 2>&1; then program=(docker compose); fi
  "${program[@]}" --project-name "$project" --env-file "$scratch/empty.env" "$@"
}

# add_libraries ROOT PROGRAM...: copies the shared libraries that the programs load.
add_libraries() {
  ldd "${@:2}" | grep -v ':$' | grep -oE '/[^ ]+' | sort -u | xargs cp --parents -L -t "$1"
}

# make_root ROOT [PROGRAM...]: a file system with a shell, a few basic programs and these.
make_root() {
  local root=$1 name path
  mkdir -p "$root/bin" "$root/etc"
  mkdir -m 1777 "$root/tmp"
  for name in sh cat chown cp id mkdir "${@:2}"; do
    path=$(type -P "$name")
    cp -L "$path" "$root/bin/"
    add_libraries "$root" "$path"
  done
}

# import_image ROOT TAG [DOCKER IMPORT FLAGS...]: an image that lasts until the script ends.
import_image() {
  tar -C "$1" --owner=0 --group=0 -c . |
    docker import --change 'ENV PATH=/usr/local/bin:/usr/bin:/bin' \
      --change "LABEL test-run=$project" "${@:3}" - "$2" >/dev/null
  # By label, which also finds the images and stages built on top of it.
  on_exit docker image prune --all --force --filter "label=test-run=$project"
}

# What cargo needs: the manifest, the targets that it names, and what the host's build read.
build_inputs() {
  printf '%s\n' Cargo.toml Cargo.lock
  git ls-files benches migrations proto
  cut -d: -f2- "${binary:?}.d" | tr ' ' '\n' | sed -n "s|^$(pwd -P)/||p" | grep -v '^target/'
}

# Makes both base images, and exports the Dockerfile's build arguments.
make_stand_ins() {
  [[ ${REAL_IMAGES:-} ]] && return
  echo "Using stand-in base images and a debug binary from the host; nothing compiles in Docker."
  build_binary
  local builder=$scratch/builder runtime=$scratch/runtime
  export BUILDER_IMAGE=$project-builder RUNTIME_IMAGE=$project-runtime

  make_root "$builder"
  install -D scripts/lib/cargo-shim.sh "$builder/bin/cargo"
  install -D "$binary" "$builder/stand-in/tictactoe"
  install -D -m 644 {,"$builder"}/etc/ssl/certs/ca-certificates.crt
  build_inputs >"$builder/stand-in/inputs"
  import_image "$builder" "$BUILDER_IMAGE"

  make_root "$runtime"
  add_libraries "$runtime" "$binary"
  import_image "$runtime" "$RUNTIME_IMAGE"
}

# Builds the project's images. They, its containers and its volumes go when the script ends.
compose_build() {
  on_exit compose down --volumes --rmi local
  compose build --force-rm >"$scratch/build.log" 2>&1 || fail "$(cat "$scratch/build.log")"
}

# inspect SERVICE TEMPLATE
inspect() { docker inspect --format "$2" "$(compose ps --all --quiet "$1")"; }

is_healthy() { [[ $(inspect "$1" '{{.State.Health.Status}}') == healthy ]]; }

# compose_up SERVICE...: starts everything, and waits for these to pass their health checks.
compose_up() {
  local service
  compose up --detach
  for service in "$@"; do
    (eventually "$service to be healthy" is_healthy "$service") || fail "$(compose logs)"
  done
}
