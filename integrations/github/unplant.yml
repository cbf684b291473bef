# Copy to .github/workflows/, and set the repository variable UNPLANT_WHEEL to the URL or path of a Linux wheel.
# Without one, set UNPLANT_REPOSITORY and UNPLANT_REVISION, and the first run compiles that commit.
name: unplant

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install the wheel
        if: vars.UNPLANT_WHEEL != ''
        env:
          WHEEL: ${{ vars.UNPLANT_WHEEL }}
        run: |
          python3 -m venv "$RUNNER_TEMP/unplant"
          "$RUNNER_TEMP/unplant/bin/pip" install --no-index "$WHEEL"
          echo "$RUNNER_TEMP/unplant/bin" >> "$GITHUB_PATH"

      - uses: actions/cache@v4
        if: vars.UNPLANT_WHEEL == ''
        id: cache
        with:
          path: ~/.cargo/bin/unplant
          key: unplant-${{ runner.os }}-${{ vars.UNPLANT_REVISION }}

      - name: Compile unplant
        if: vars.UNPLANT_WHEEL == '' && steps.cache.outputs.cache-hit != 'true'
        env:
          REPOSITORY: ${{ vars.UNPLANT_REPOSITORY }}
          REVISION: ${{ vars.UNPLANT_REVISION }}
        run: cargo install --locked --git "$REPOSITORY" --rev "$REVISION" unplant

      # Fails the job on a finding from medium up, and on a file that cannot be read.
      - name: Check conversations
        id: check
        run: unplant check conversations/ --format sarif > unplant.sarif

      # Code scanning would open an alert for a finding that a baseline accepts.
      - name: Leave out accepted findings
        if: ${{ !cancelled() && steps.check.outcome != 'skipped' }}
        run: jq -c '.runs[].results |= map(select(has("suppressions") | not))' unplant.sarif > open.sarif

      - name: Show findings in code scanning
        if: ${{ !cancelled() && steps.check.outcome != 'skipped' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: open.sarif
          category: unplant
