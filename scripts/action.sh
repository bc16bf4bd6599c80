#!/usr/bin/env bash
# The gate of action.yml. Inputs arrive in the environment, so that no file name is ever read as shell code.
set -uo pipefail

folder=$(mktemp -d "$RUNNER_TEMP/tracekit-XXXXXX")
echo "folder=$folder" >>"$GITHUB_OUTPUT"
run=$CAPTURE
status=0

if [[ $CAPTURE != *.json ]]; then
  run=$folder/summary.json
  tracekit report ${CONFIG:+"--config=$CONFIG"} -o "$folder/report.html" --json "$run" \
    --markdown "$folder/report.md" -- "$CAPTURE" 2>"$folder/errors.txt" || status=$?
fi
if ((status == 0)); then
  tracekit check ${CONFIG:+"--config=$CONFIG"} ${BASELINE:+"--baseline=$BASELINE"} ${BUDGETS:+"--budgets=$BUDGETS"} \
    ${THRESHOLD:+"--threshold=$THRESHOLD"} -o "$folder/check.html" --json "$folder/check.json" \
    --junit "$folder/junit.xml" --markdown "$folder/check.md" -- "$run" 2>"$folder/errors.txt" || status=$?
fi

cat "$folder/errors.txt" >&2
{
  # Indented, an error shows as plain text.
  sed 's/^/    /' "$folder/errors.txt"
  for page in "$folder/check.md" "$folder/report.md"; do
    if [[ -f $page ]]; then
      echo
      cat "$page"
    fi
  done
} >>"$GITHUB_STEP_SUMMARY"
[[ -s $folder/errors.txt ]] || rm "$folder/errors.txt"

echo "status=$status" >>"$GITHUB_OUTPUT"
exit "$status"
