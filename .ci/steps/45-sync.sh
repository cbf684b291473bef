#!/usr/bin/env bash
# Each output is on disk before it gets its name, and the data's name before the report's. Only system calls show that.
set -euo pipefail

if ! command -v strace >/dev/null; then
    apt-get update -qq
    apt-get install -qq -y strace
fi
work="$(mktemp -d)"
trap 'rm -r "$work"' EXIT
echo '[{"role": "user", "content": "Hello."}]' >"$work/chat.json"
strace -f -y -e 'trace=/^(fsync|rename.*)$' -o "$work/calls" "$UNPLANT" sanitize "$work/chat.json" --quiet
sed -nE 's/.*fsync.*\.partial>.*/sync file/p; s/.*fsync.*/sync folder/p; s/.*rename.*\/(chat[a-z.]*)".*/name \1/p' "$work/calls" |
    diff - <(printf '%s\n' 'sync file' 'name chat.sanitized.json' 'sync folder' 'sync file' 'name chat.json.risk.jsonl')
