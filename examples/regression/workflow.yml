# Copy to .github/workflows/ in a repository that holds study.toml, the model, baseline.json, and a
# requirements.txt that pins torch and faultgraph, as in: faultgraph @ git+ADDRESS@COMMIT
name: regression
on: pull_request
permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    defaults:
      run:
        shell: bash # named, so that a pipe keeps the gate's exit status
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - run: faultgraph run study.toml --out results
      - name: Compare with the baseline
        if: ${{ !cancelled() }} # after a failed run too, to name it in the summary
        run: faultgraph compare baseline.json results --markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: results/report.html
