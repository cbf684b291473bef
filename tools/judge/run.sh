#!/usr/bin/env bash
# Runs the judge against a real server: llama.cpp with SmolLM2-135M-Instruct, on loopback.
# A model that small proves the protocol, not the quality. Needs micromamba and Python 3.11.
# Usage: UNPLANT=target/release/unplant tools/judge/run.sh [WORK_DIR]
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
work="${1:-$here/../../target/judge}"
mkdir -p "$work"

if [ ! -x "$work/llama/bin/llama-server" ]; then
    micromamba create --yes --quiet --prefix "$work/llama" --channel conda-forge 'llama.cpp=9222=cpu*'
fi
if [ ! -f "$work/model.gguf" ]; then
    python3 -m venv "$work/venv"
    "$work/venv/bin/pip" install --quiet --requirement "$here/requirements.txt"
    "$work/venv/bin/python" "$here/convert.py" "$work/partial.gguf"
    mv "$work/partial.gguf" "$work/model.gguf"
fi

port="$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')"
export UNPLANT_JUDGE_KEY="local-$RANDOM-$RANDOM"
MKL_NUM_THREADS=1 OMP_NUM_THREADS=1 nice "$work/llama/bin/llama-server" --model "$work/model.gguf" \
    --host 127.0.0.1 --port "$port" --api-key "$UNPLANT_JUDGE_KEY" \
    --threads 1 --parallel 1 --ctx-size 2048 --seed 1 >"$work/server.log" 2>&1 &
server=$!
trap 'kill "$server"' EXIT
curl --silent --fail --output /dev/null --noproxy '*' --retry 60 --retry-delay 1 --retry-all-errors \
    "http://127.0.0.1:$port/health"

# Exit code 1 is expected: a conversation on which the model twice misquotes is withheld.
judge() {
    "$UNPLANT" check "$@" --judge-url "http://127.0.0.1:$port/v1" --judge-model smollm2 --judge-scope all \
        --judge-concurrency 1 --judge-max-tokens 120 --judge-timeout 300 2>&1 || true
}
expect() {
    grep --quiet --extended-regexp "$1" "$work/output.txt" || { echo "expected: $1" >&2; exit 1; }
}

echo "== four conversations"
judge "$here/conversations.jsonl" | tee "$work/output.txt"
expect 'Judge: [4-8] requests, [1-9][0-9]* input and [1-9][0-9]* output tokens'
if grep --extended-regexp 'server answered|not JSON|follow the schema|not one of this API' "$work/output.txt"; then
    echo "the server did not take the request, or did not enforce the schema" >&2
    exit 1
fi

echo "== a wrong key"
UNPLANT_JUDGE_KEY=wrong judge "$here/conversations.jsonl" --id weather | tee "$work/output.txt"
expect 'answered 401; check the key'

echo "== a window larger than the context"
python3 -c 'import json; print(json.dumps([{"role": "user", "content": "Berth 17 is free. " * 1000}]))' |
    judge - --judge-window 64K | tee "$work/output.txt"
expect 'try a smaller --judge-window'
echo "The protocol holds."
