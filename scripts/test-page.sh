#!/usr/bin/env bash
# Plays on the page in Chromium, against the real binary. Needs Debian's chromium, or another in
# $CHROMIUM, and .ci/requirements.txt. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/lib/common.sh

build_binary
BINARY=$binary python3 -m pytest -q -p no:cacheprovider tests/browser "$@"
