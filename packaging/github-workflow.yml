# Copy this to .github/workflows/fuselab.yml, and set the values under `env`. In the repository's
# settings, let Pages deploy from GitHub Actions.
#
# Every push and pull request goes through the gate, and is compared with the history of the default branch.
# That history is kept on the branch fuselab-results, and published as a page. A pull request gets a comment.
name: fuselab

on:
  push:
    branches: [main]
  pull_request:

env:
  CONFIG: kernels/config.json
  # The slowdowns that are intended. The file need not exist.
  ACKNOWLEDGED: kernels/slowdowns.json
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
        run: |
          options=(-o out/results.json --junit out/junit.xml)
          if [ -n "$BASELINE" ]; then options+=(--baseline "$BASELINE"); fi
          if [ -e "$ACKNOWLEDGED" ]; then options+=(--acknowledged "$ACKNOWLEDGED"); fi
          fuselab run "$CONFIG" "${options[@]}"
      - name: Write the comment and the page
        if: ${{ !cancelled() && hashFiles('out/results.json') != '' }}
        run: |
          if [ -n "$BASELINE" ]; then
            # The step above has given the verdict, so only a missing comment is a fault here.
            fuselab compare "$BASELINE" out/results.json -o out/comment.md || test -s out/comment.md
            cat out/comment.md >> "$GITHUB_STEP_SUMMARY"
          fi
          fuselab report earlier out/results.json -o out/site/index.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: fuselab
          path: out

  comment:
    # A job of its own, so that the pull request's code never runs beside a token that can write. The token
    # of a fork cannot write at all; there the comment is only in the job's summary.
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    needs: gate
    runs-on: ubuntu-24.04
    permissions:
      pull-requests: write
    env:
      GH_TOKEN: ${{ github.token }}
      NUMBER: ${{ github.event.pull_request.number }}
    steps:
      - uses: actions/download-artifact@v4
        # A gate that stopped early has left none.
        continue-on-error: true
        with:
          name: fuselab
      - name: Post the comment, or replace the last one
        run: |
          run="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          if [ ! -s comment.md ]; then echo "### fuselab: No verdict, since there is no run or no history to compare" > comment.md; fi
          printf '\n[The log, the results and the page](%s)\n' "$run" >> comment.md
          issues="repos/$GITHUB_REPOSITORY/issues"
          own='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("### fuselab:"))) | .id'
          ids=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$own")
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids##*$'\n'}" --field body=@comment.md
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@comment.md
          fi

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
