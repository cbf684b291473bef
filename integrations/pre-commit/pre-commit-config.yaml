# Add to .pre-commit-config.yaml, with the URL or absolute path of a wheel. It compiles nothing.
repos:
  - repo: local
    hooks:
      - id: unplant
        name: unplant
        language: python
        additional_dependencies: ["https://example.com/unplant-0.1.0-cp310-abi3-manylinux_2_28_x86_64.whl"]
        entry: unplant check --allow-empty
        files: ^conversations/.*\.jsonl?$
        exclude: \.risk\.jsonl$
        require_serial: true
