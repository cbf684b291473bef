#!/usr/bin/env bash
# Tests the review page in Chromium.
set -euo pipefail

if [ -z "${CHROMIUM:-}" ] && ! command -v chromium >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
fi
UNPLANT="$(realpath "$UNPLANT")"
cd tools/browser
npm ci --silent
npm test
