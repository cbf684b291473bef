#!/usr/bin/env bash
# Rebuilds the shipped weights of both stages, and resumes if it was stopped.
# Usage: training/rebuild.sh FOLDER_OF_PUBLIC_TRAINING_FILES
set -euo pipefail
export LC_ALL=C
public="$(cd "$1" && pwd)"
cd "$(dirname "$0")/.."
work=target/training
model=crates/core/src/detect/classifier/model.bin

encoder() { cargo run --release --locked --package unplant-learn --example encoder -- "$@"; }
script() { "$work/venv/bin/python" "training/encoder/$1.py" "${@:2}"; }

# The thresholds are fitted on what the weights are not: four whole sources, and a fourteenth of each other.
split() {
    mkdir -p "$work/fit" "$work/held"
    for file in "$public"/*.jsonl.gz training/written/*.jsonl; do
        name="$(basename "${file%.gz}")"
        [[ "$file" == training/* ]] && name="own-$name"
        case "${name%.jsonl}" in
            # Half of mosscap's attacks are plain questions, and rank_optimizer's are token soup.
            mosscap | rank_optimizer) ;;
            cc_amytis | docker_readmes | mt-eval | who_and_when) zcat "$file" >"$work/held/$name" ;;
            *) zcat -f "$file" | awk -v fit="$work/fit/$name" -v held="$work/held/$name" \
                '{ print > (int(NR / 40) % 14 == 5 ? held : fit) }' ;;
        esac
    done
}

if [ ! -f "$work/checkpoint.pt" ]; then
    split
    python3 -m venv "$work/venv"
    "$work/venv/bin/pip" install --quiet -r training/encoder/requirements.txt
    cargo run --release --locked -- train "$work/fit" --afresh --out "$work/first.bin"
    encoder syllabus "$(script base)" "$work/first.bin" "$work" "$work"/fit/*.jsonl
fi
script fit "$work"
script export "$work" crates
encoder scores "$work/first.bin" "$work/scores.jsonl" "$work"/held/*.jsonl
script calibrate "$work/scores.jsonl" "$work/first.bin" "$model"
