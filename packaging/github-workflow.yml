# Copy this to .github/workflows/fuselab.yml, and set the three values under `env`. In the repository's
# settings, let Pages deploy from GitHub Actions.
#
# Every push and pull request goes through the gate, and is compared with each variant's last good time on
# the default branch. Its runs are kept on the branch fuselab-results, and published as a page.
name: fuselab

on:
  push:
    branches: [main]
  pull_request:

env:
  CONFIG: kernels/config.json
  FUSELAB_URL: https://example.com/fuselab.git
  FUSELAB_REF: main

permissions:
  contents: read

concurrency:
  group: fuselab-${{ github.ref }}

jobs:
  gate:
    # Hosted runners differ from run to run, and times of different processors say little. Instruction
    # counts compare exactly anywhere. For times, name a runner of your own.
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Install fuselab
        run: |
          git clone --depth 1 --branch "$FUSELAB_REF" "$FUSELAB_URL" "$RUNNER_TEMP/fuselab"
          "$RUNNER_TEMP/fuselab/scripts/setup.sh"
          sudo cmake --install "$RUNNER_TEMP/fuselab/build"
      - name: Fetch earlier runs
        run: |
          mkdir -p earlier out
          # Only a branch that does not exist yet means no earlier runs. Any other trouble fails the job.
          branch=$(git ls-remote --heads origin fuselab-results)
          if [ -n "$branch" ]; then git fetch --depth 1 origin fuselab-results; git archive FETCH_HEAD | tar -x -C earlier; fi
          # Until a variant has been timed once, there is nothing to compare with.
          if grep -rq '"timing"' earlier; then echo "BASELINE=earlier" >> "$GITHUB_ENV"; fi
      - name: Check, time and compare
        run: fuselab run "$CONFIG" -o out/results.json --junit out/junit.xml ${BASELINE:+--baseline "$BASELINE"}
      - name: Write the comparison and the page
        if: ${{ !cancelled() && hashFiles('out/results.json') != '' }}
        run: |
          if [ -n "$BASELINE" ]; then
            fuselab compare "$BASELINE" out/results.json --format markdown >> "$GITHUB_STEP_SUMMARY" || true
          fi
          fuselab report earlier out/results.json -o out/site/index.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: fuselab
          path: out

  publish:
    # A run that fails is published too: the page is where its failures are read.
    if: ${{ !cancelled() && github.event_name == 'push' }}
    needs: gate
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: fuselab
          path: ${{ runner.temp }}/out
      - name: Keep the run
        run: |
          if git fetch origin fuselab-results; then git checkout -B fuselab-results FETCH_HEAD; else git switch --orphan fuselab-results; fi
          cp "$RUNNER_TEMP/out/results.json" "$(date -u +%Y-%m-%dT%H%M%SZ)-$GITHUB_SHA.json"
          git add -- *.json
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com commit -m "Add the run of $GITHUB_SHA"
          git push origin fuselab-results
      - uses: actions/upload-pages-artifact@v3
        with:
          path: ${{ runner.temp }}/out/site
      - uses: actions/deploy-pages@v4
