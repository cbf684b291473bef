#!/usr/bin/env bash
# Rebuilds the shipped weights. Usage: training/rebuild.sh FOLDER_OF_PUBLIC_TRAINING_FILES
set -euo pipefail
export LC_ALL=C
public="$(cd "$1" && pwd)"
cd "$(dirname "$0")/.."

files=()
for file in "$public"/*.jsonl.gz training/written/*.jsonl; do
    # Half of mosscap's attacks are plain questions.
    [[ "$file" == */mosscap.* ]] || files+=("$file")
done

vectors=target/vectors.txt
if [ ! -f "$vectors" ]; then
    python3 -m venv target/vectors-venv
    target/vectors-venv/bin/pip install --quiet -r tools/vectors/requirements.txt
    OPENBLAS_NUM_THREADS=1 target/vectors-venv/bin/python tools/vectors/make_vectors.py "$vectors" "${files[@]}"
fi
cargo run --release --locked -- train "${files[@]}" --vectors "$vectors" --seed 4 --out crates/core/src/detect/classifier/model.bin
