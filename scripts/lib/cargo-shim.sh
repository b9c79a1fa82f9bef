#!/bin/sh
# `cargo` in the stand-in builder image. It compiles nothing. It checks that the build context
# holds every file that the host's build read, and then delivers the host's binary.
set -eu

case "$*" in
  "build --release --locked --bin tictactoe") ;;
  "build --release --locked --lib" | "clean --release --locked --package tictactoe") exit 0 ;;
  *)
    echo "the stand-in for cargo does not know: cargo $*" >&2
    exit 1
    ;;
esac
while read -r input; do
  if [ ! -e "$input" ]; then
    echo "the build context lacks $input: see .dockerignore" >&2
    exit 1
  fi
done </stand-in/inputs
mkdir -p target/release
cp /stand-in/tictactoe target/release/
