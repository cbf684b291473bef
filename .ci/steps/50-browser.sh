#!/usr/bin/env bash
# Tests the review page in Chromium and Firefox.
set -euo pipefail

if ! command -v "${CHROMIUM:-chromium}" >/dev/null || ! command -v "${FIREFOX:-firefox-esr}" >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium firefox-esr fonts-dejavu-core >/dev/null
fi
UNPLANT="$(realpath "$UNPLANT")"
cd tools/browser
npm ci --silent
BROWSER=chromium npm test
BROWSER=firefox npm test
