#!/usr/bin/env bash
# Has the real libraries write stores, and load them back once they are sanitized.
set -euo pipefail

pip install --quiet -r tools/containers/requirements.txt
HF_HUB_OFFLINE=1 pytest --quiet tools/containers
