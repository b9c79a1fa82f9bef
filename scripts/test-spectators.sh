#!/usr/bin/env bash
# Puts 10,000 spectators of a round behind deploy/nginx.conf, and checks that each gets every move.
# Needs nginx 1.25.1 or later, 20,000 open files, and .ci/requirements.txt.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh

build_binary
python3 -B benches/floods.py --only spectators --binary "$binary" --debug-build
