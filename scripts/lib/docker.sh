# shellcheck shell=bash
# Runs Compose without an image registry. Source it after common.sh.
#
# IMAGES picks the base images:
#   quick      (the default) A few of this machine's files. The builder's `cargo` is cargo-shim.sh,
#              which delivers a debug binary from the host, so nothing compiles in Docker.
#   bootstrap  Debian roots from `debootstrap`. The builder has gcc, the host's Rust and vendored
#              crates, and really compiles. It cannot show that the official images exist.
#   official   The Dockerfile's own, pulled from a registry.

: "${scratch:?source common.sh first}"
project=tictactoe-test-$$
images=${IMAGES:-quick}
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

# What cargo needs: the manifest, the proto, and what the host's build read.
build_inputs() {
  printf '%s\n' Cargo.toml Cargo.lock
  git ls-files proto
  cut -d: -f2- "${binary:?}.d" | tr ' ' '\n' | sed -n "s|^$(pwd -P)/||p" | grep -v '^target/'
}

# make_quick_roots BUILDER RUNTIME
make_quick_roots() {
  build_binary
  make_root "$1"
  install -D scripts/lib/cargo-shim.sh "$1/bin/cargo"
  install -D "$binary" "$1/stand-in/tictactoe"
  install -D -m 644 {,"$1"}/etc/ssl/certs/ca-certificates.crt
  build_inputs >"$1/stand-in/inputs"
  make_root "$2"
  add_libraries "$2" "$binary"
}

# make_bootstrap_roots BUILDER RUNTIME
make_bootstrap_roots() {
  local toolchain
  toolchain=$(rustc --print sysroot)
  debootstrap --variant=minbase --include=gcc,libc6-dev,ca-certificates bookworm "$1" >/dev/null
  debootstrap --variant=minbase bookworm "$2" >/dev/null
  cp -a "$toolchain"/{bin,lib} "$1/usr/local/"
  # cargo reads this file for every folder below it.
  mkdir "$1/.cargo"
  cargo vendor --locked "$1/vendor" 2>/dev/null | sed "s|$1||" >"$1/.cargo/config.toml"
}

# Makes both base images, and exports the Dockerfile's build arguments.
make_base_images() {
  echo "Base images: $images. See scripts/lib/docker.sh."
  case $images in
    official) return ;;
    quick) make_quick_roots "$scratch/builder" "$scratch/runtime" ;;
    bootstrap) make_bootstrap_roots "$scratch/builder" "$scratch/runtime" ;;
    *) fail "IMAGES must be quick, bootstrap or official" ;;
  esac
  export BUILDER_IMAGE=$project-builder RUNTIME_IMAGE=$project-runtime
  import_image "$scratch/builder" "$BUILDER_IMAGE"
  import_image "$scratch/runtime" "$RUNTIME_IMAGE"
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
