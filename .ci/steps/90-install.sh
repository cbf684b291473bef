#!/usr/bin/env bash
# Installs outside the checkout, from the packaged crates, the wheel and git, and runs the README's examples with each.
set -euo pipefail

root="$PWD"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
# Debug builds that share the compiled dependencies take a fraction of the time.
export CARGO_TARGET_DIR="$root/target"

rm -f "$CARGO_TARGET_DIR"/package/*.crate
cargo package --workspace --exclude unplant-python --locked --allow-dirty --no-verify --quiet

# A patch stands in for the registry, so that each crate is built from its own archive.
mkdir -p "$work/crates/.cargo"
cd "$work/crates"
echo "[patch.crates-io]" >.cargo/config.toml
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
    folder="$(basename "$crate" .crate)"
    size="$(wc -c <"$crate")"
    echo "$folder has $size bytes"
    tar -xzf "$crate"
    [ "$size" -le 10000000 ] || { echo "$folder is larger than 10 MB" >&2; exit 1; }
    grep -q '^description = ' "$folder/Cargo.toml" || { echo "$folder has no description" >&2; exit 1; }
    [ -n "$(find "$folder" -maxdepth 1 -name 'LICENSE*' -size +1)" ] || { echo "$folder has no licence" >&2; exit 1; }
    [ "${folder%-*}" = unplant ] || echo "${folder%-*}.path = '$PWD/$folder'" >>.cargo/config.toml
done
cd unplant-[0-9]*/
cargo update --quiet --workspace
cargo install --quiet --debug --locked --path . --root "$work/from-crates"
cd "$work"

python -m venv from-wheel
from-wheel/bin/pip install --quiet --no-index "$WHEEL"
python -m venv from-git
MATURIN_PEP517_ARGS="--profile dev" from-git/bin/pip install --quiet "git+file://$root"

# The first block of Python, which asserts its own results.
awk '/^```python$/ { within = 1; next } within && /^```$/ { exit } within' "$root/README.md" "$root/docs/python.md" >example.py
grep -q '^assert ' example.py
from-wheel/bin/python example.py
from-git/bin/python example.py

read -ra example < <(sed -nE 's/^(cargo run --release --|unplant) (sanitize )/\2/p' "$root/README.md")
for installed in from-crates from-wheel from-git; do
    mkdir "$installed/fixtures"
    cp -r "$root/fixtures/quickstart" "$installed/fixtures"
    rm -f "$installed"/fixtures/quickstart/*.{sanitized.json,risk.jsonl}
    status=0
    (cd "$installed" && bin/unplant "${example[@]}") || status=$?
    [ "$status" -eq 13 ]
    grep -q 'CONTENT REDACTED' "$installed/fixtures/quickstart/chat.sanitized.json"
done
