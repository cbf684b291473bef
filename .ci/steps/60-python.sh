#!/usr/bin/env bash
# The installed wheel: its stubs, its results against the binary's, and the recipes with the real libraries.
set -euo pipefail

pip install --quiet -r python/tests/requirements.txt -r integrations/recipes/requirements.txt
python -m mypy.stubtest unplant._native
python -c 'import doctest, sys, unplant; sys.exit(doctest.testmod(unplant).failed)'
pytest --quiet python/tests
HF_HUB_OFFLINE=1 pytest --quiet integrations/recipes
