#!/usr/bin/env bash
# Checks the memory that a 1 GB one-line export takes, and what becomes of an 800 MB agent log.
set -euo pipefail

python tools/memory_check.py "$UNPLANT"
