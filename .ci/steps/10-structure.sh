#!/usr/bin/env bash
# No cycle between modules, no I/O in the core, a light library, and only the dependencies that deny.toml allows.
set -euo pipefail

python tools/check_modules.py

for features in "" judge views; do
    cargo clippy --quiet --locked --package unplant --no-default-features --features "$features" -- -D warnings
done
tree="$(cargo tree --locked --package unplant --no-default-features --edges normal,build --prefix none)"
if grep -E '^(clap|ureq|indicatif) ' <<<"$tree"; then
    echo "the library alone must not depend on these" >&2
    exit 1
fi

deny=target/cargo-deny/bin/cargo-deny
[ -x "$deny" ] || micromamba create --quiet --yes -p "$PWD/target/cargo-deny" -c conda-forge cargo-deny=0.19.0
# Advisories are left out, since their database needs the network.
"$deny" --locked --workspace check licenses bans sources
