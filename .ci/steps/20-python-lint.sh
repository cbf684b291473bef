#!/usr/bin/env bash
# Lints all Python, and checks the types of all but its tests.
set -euo pipefail

# mypy needs the libraries that the code imports.
git ls-files '*requirements.txt' ':!training' | while read -r file; do pip install --quiet -r "$file"; done
# PyTorch's types are enough here, without gigabytes of GPU libraries.
pip install --quiet --no-deps "$(grep ^torch training/encoder/requirements.txt)"
pip install --quiet ruff==0.17.8 mypy==2.5.0 numpy==2.4.6

git ls-files -z '*.py' | xargs -0 ruff check
git ls-files -z '*.py' | xargs -0 ruff format --check

# Each folder is a program of its own, and two may have modules of the same name.
typed="$(git ls-files '*.py' | grep -Ev '(^|/)(tests/|test_[^/]*$|conftest\.py$)')"
status=0
for program in $(xargs dirname <<<"$typed" | cut -d/ -f1-2 | sort -u); do
    if [[ "$program" == */* ]]; then within="^$program/"; else within="^$program/[^/]*$"; fi
    grep "$within" <<<"$typed" | xargs mypy --config-file mypy.ini || status=1
done
exit "$status"
