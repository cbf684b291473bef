# Both hooks check the staged files and change none. Narrow `files` to where conversations are kept.
# Neither installs a wheel, since pre-commit would still build this repository: see integrations/pre-commit for that.
- id: unplant
  name: unplant
  description: Find planted instructions in stored LLM conversations. Builds unplant with Cargo.
  language: rust
  entry: unplant check --allow-empty
  files: (?i)\.(json|jsonl|ndjson)(\.gz|\.zst)?$
  exclude: \.risk\.jsonl$
  require_serial: true

- id: unplant-system
  name: unplant
  description: Find planted instructions in stored LLM conversations. Uses the unplant on PATH, such as a wheel's.
  language: system
  entry: unplant check --allow-empty
  files: (?i)\.(json|jsonl|ndjson)(\.gz|\.zst)?$
  exclude: \.risk\.jsonl$
  require_serial: true
