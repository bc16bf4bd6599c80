name: tracekit
description: Holds a GPU capture to budgets and a baseline, writes the job summary, and uploads the report.
inputs:
  capture:
    description: An Nsight Systems export, a PyTorch profiler trace, or a summary saved with --json.
    required: true
  baseline:
    description: A capture, a summary, or a folder or glob of repeats.
    default: ""
  fetch-baseline:
    description: With "true" and no baseline, use the summary that this action left in the target branch's last run.
    default: "false"
  budgets:
    description: A TOML file of budgets. By default, those of tracekit.toml or pyproject.toml.
    default: ""
  config:
    description: A TOML file of options, in place of tracekit.toml or pyproject.toml.
    default: ""
  threshold:
    description: The smallest change from the baseline that counts, such as 5%.
    default: ""
  artifact:
    description: The name of the uploaded artifact. By default tracekit, followed in a matrix by the job's values.
    default: ""
  comment:
    description: With "true", keep one updated comment on the pull request.
    default: "false"
  token:
    description: For fetching the baseline, and for the comment.
    default: ${{ github.token }}
outputs:
  status:
    description: 0 passed, 1 a regression or a broken budget, 2 bad input, 3 undecided.
    value: ${{ steps.gate.outputs.status }}
  folder:
    description: The folder with the reports, and with summary.json, which can be the next baseline.
    value: ${{ steps.gate.outputs.folder }}
  artifact:
    description: The name of the uploaded artifact.
    value: ${{ steps.gate.outputs.artifact }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/tracekit-venv"
        "$RUNNER_TEMP/tracekit-venv/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - id: gate
      shell: bash
      env:
        CAPTURE: ${{ inputs.capture }}
        BASELINE: ${{ inputs.baseline }}
        BUDGETS: ${{ inputs.budgets }}
        CONFIG: ${{ inputs.config }}
        THRESHOLD: ${{ inputs.threshold }}
        FETCH_BASELINE: ${{ inputs.fetch-baseline }}
        COMMENT: ${{ inputs.comment }}
        TOKEN: ${{ inputs.token }}
        ARTIFACT: ${{ inputs.artifact }}
        MATRIX: ${{ toJSON(matrix) }}
        MATRIX_JOBS: ${{ strategy.job-total }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: PATH="$RUNNER_TEMP/tracekit-venv/bin:$PATH" python "$GITHUB_ACTION_PATH/scripts/action.py"
    - if: ${{ !cancelled() && steps.gate.outputs.folder }}
      uses: actions/upload-artifact@v5
      with:
        name: ${{ steps.gate.outputs.artifact }}
        path: ${{ steps.gate.outputs.folder }}
