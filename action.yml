name: tracekit
description: Holds a GPU capture to budgets and a baseline, writes the job summary, and uploads the report.
inputs:
  capture:
    description: An Nsight Systems export, or a summary saved with --json.
    required: true
  baseline:
    description: A capture, a summary, or a folder or glob of repeats.
    default: ""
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
    description: The name of the uploaded artifact.
    default: tracekit
outputs:
  status:
    description: 0 passed, 1 a regression or a broken budget, 2 bad input, 3 undecided.
    value: ${{ steps.gate.outputs.status }}
  folder:
    description: The folder with the reports, and with summary.json, which can be the next baseline.
    value: ${{ steps.gate.outputs.folder }}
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
      run: PATH="$RUNNER_TEMP/tracekit-venv/bin:$PATH" bash "$GITHUB_ACTION_PATH/scripts/action.sh"
    - if: ${{ !cancelled() && steps.gate.outputs.folder }}
      uses: actions/upload-artifact@v5
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.gate.outputs.folder }}
