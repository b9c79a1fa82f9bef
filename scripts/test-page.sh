#!/usr/bin/env bash
# Plays on the page in Chromium, and with browsers' RPC clients, against the real binary. Needs
# Debian's chromium, or another in $CHROMIUM, and .ci/requirements.txt. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh

build_binary
python3 -m grpc_tools.protoc -I proto --py_out="$scratch" --connectrpc_out="$scratch" \
  tictactoe/v1/game.proto
BINARY=$binary PYTHONPATH=$scratch python3 -m pytest -q -p no:cacheprovider tests/browser "$@"
