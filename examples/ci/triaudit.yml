# Belongs in .github/workflows/, with gate.sh and triaudit.toml in the repository's root.
#
# The cache, the log, the summary and the reports hold parts of your requests and of the replies.
# Whoever can read this repository can get at them, so audit private requests only in a private one.
name: triaudit

on:
  pull_request:
  merge_group:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Pin a tag or a commit.
  TRIAUDIT_SOURCE: git+https://YOUR-HOST/YOUR-ORG/triaudit.git@YOUR-TAG
  TRIAUDIT_CACHE_DIR: ~/.cache/triaudit
  FULL_AUDIT: ${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' }}

jobs:
  filter-check:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install triaudit, with the CPU build of torch
        run: |
          pip install uv
          uv pip install --system --torch-backend cpu "triaudit @ $TRIAUDIT_SOURCE"
      # A saved cache cannot be changed, so each run saves its own and starts from the newest.
      # A pull request starts from the nightly audit's.
      - uses: actions/cache/restore@v6
        id: cache
        with:
          path: ~/.cache/triaudit
          key: triaudit-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: triaudit-
      - name: Gate the pull request
        if: env.FULL_AUDIT != 'true'
        # With a `baseline` in triaudit.toml, remove --early-stop.
        run: sh gate.sh pull-request --early-stop
        timeout-minutes: 90
      - name: Audit in full
        if: env.FULL_AUDIT == 'true'
        run: sh gate.sh audit
        timeout-minutes: 300
      # An audit that failed or ran out of time has finished work that is worth keeping too.
      - uses: actions/cache/save@v6
        if: always() && steps.cache.outcome == 'success'
        with:
          path: ~/.cache/triaudit
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - name: Show the report
        if: always() && hashFiles('triaudit-out/report.md') != ''
        run: cat triaudit-out/report.md >> "$GITHUB_STEP_SUMMARY"
      # Only the reports: the run beside them holds every request whole, with its system prompt.
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: triaudit
          path: triaudit-out/report.*
          retention-days: 14
