name: traindiff
description: Checks that a training repeats, or still gives its stored result, and says why if not.
branding:
  icon: check-circle
  color: green

inputs:
  run:
    description: The training, as a shell command.
    default: ""
  baseline:
    description: A baseline, or a folder with one for each kind of machine. Without it, the command runs twice.
    default: ""
  suite:
    description: A suite's file, in place of `run`.
    default: ""
  options:
    description: Further options, as they would be typed, such as `--steps 20`.
    default: ""
  working-directory:
    description: Where the command runs.
    default: .
  package:
    description: >-
      What pip is to install, unless traindiff is on PATH. The default is the wheel of the release
      that this action is taken from.
    default: ""

outputs:
  verdict:
    description: identical, close, different, inconclusive or error.
    value: ${{ steps.check.outputs.verdict }}
  reports:
    description: A folder with report.md, report.json, report.html and report.xml.
    value: ${{ steps.check.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Install traindiff
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
        RELEASE: ${{ github.action_ref }}
        REPOSITORY: ${{ github.action_repository }}
        GH_TOKEN: ${{ github.token }}
      run: |
        if command -v traindiff >/dev/null; then exit 0; fi
        home=$(mktemp -d "$RUNNER_TEMP/traindiff-XXXXXX")
        if [[ -z $PACKAGE ]]; then
          gh release download "$RELEASE" --repo "$REPOSITORY" --dir "$home" --pattern "*_$(uname -m).whl"
          PACKAGE=$(echo "$home"/*.whl)
        fi
        # In an environment of its own, so that the training's packages stay as they are.
        python3 -m venv "$home/venv"
        "$home/venv/bin/pip" install --quiet "$PACKAGE"
        mkdir "$home/bin"
        ln -s "$home/venv/bin/traindiff" "$home/bin"
        echo "$home/bin" >>"$GITHUB_PATH"

    - name: Run traindiff
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TRAINDIFF_RUN: ${{ inputs.run }}
        TRAINDIFF_BASELINE: ${{ inputs.baseline }}
        TRAINDIFF_SUITE: ${{ inputs.suite }}
        TRAINDIFF_OPTIONS: ${{ inputs.options }}
      run: |
        if [[ ${TRAINDIFF_RUN:+x} == "${TRAINDIFF_SUITE:+x}" || ${TRAINDIFF_BASELINE:+x}${TRAINDIFF_SUITE:+x} == xx ]]; then
          echo "::error::give either run, with or without a baseline, or suite"
          exit 2
        fi
        reports=$(mktemp -d "$RUNNER_TEMP/traindiff-XXXXXX")
        # xargs reads quotes as a shell does, and executes nothing.
        xargs --no-run-if-empty printf '%s\0' <<<"$TRAINDIFF_OPTIONS" >"$reports/options"
        mapfile -d '' options <"$reports/options"
        rm "$reports/options"
        options+=(--markdown "$reports/report.md" --json "$reports/report.json")
        options+=(--html "$reports/report.html" --junit "$reports/report.xml")
        if [[ -n $TRAINDIFF_BASELINE ]]; then options+=(--baseline "$TRAINDIFF_BASELINE"); fi
        status=0
        if [[ -n $TRAINDIFF_SUITE ]]; then
          traindiff suite "${options[@]}" "$TRAINDIFF_SUITE" || status=$?
        else
          traindiff check "${options[@]}" -- bash -eo pipefail -c "$TRAINDIFF_RUN" || status=$?
        fi
        cat "$reports/report.md" >>"$GITHUB_STEP_SUMMARY"
        verdict=$(python3 -c 'import json, sys; print(json.load(sys.stdin)["verdict"])' <"$reports/report.json")
        printf 'verdict=%s\nreports=%s\n' "$verdict" "$reports" >>"$GITHUB_OUTPUT"
        exit "$status"
