#!/usr/bin/env bash
# Plants an override in each text of each sample, and has the vendors' own code check what unplant writes.
set -euo pipefail

pip install --quiet -r tools/validate/requirements.txt
npm ci --silent --prefix tools/validate

export PYTHONPATH="$PWD/tools"
pytest --quiet tools/validate
python -m validate.roundtrip --binary "$UNPLANT" fixtures/formats ${SHARED:+"$SHARED/formats"}
python -m validate.pydantic_histories --binary "$UNPLANT"

# The formats that have no vendor's code to check them.
samples=(fixtures/formats/*/lighthouse.*)
if [ -n "${SHARED:-}" ]; then samples+=("$SHARED"/formats-next/*/*); fi
python -m validate.kinds --binary "$UNPLANT" "${samples[@]}"
