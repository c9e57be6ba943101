#!/usr/bin/env bash
# Runs the stages of gpu-check from the folder that this file is in. Needs only bash and coreutils.
set -uo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# shellcheck source=cmake/gpu_check/flags.sh
source "$here/flags.sh"
# shellcheck source=cmake/gpu_check/timed_stages.sh
source "$here/timed_stages.sh"
# shellcheck source=cmake/gpu_check/test_stages.sh
source "$here/test_stages.sh"

fail() {
  echo "gpu-check: $*" >&2
  exit 2
}

say() { echo "$*" | tee -a "$log"; }

seconds_left() { echo $((stage_end - SECONDS)); }

# In the foreground, an interrupt reaches a command too.
timeout_flags=(--foreground)

# within SECONDS COMMAND...: exits with 124 if the time runs out, even if the command must be killed.
within() {
  local end=$((SECONDS + $1)) code=0
  timeout "${timeout_flags[@]}" --kill-after=5 "$@" || code=$?
  ((code == 137 && SECONDS >= end)) && return 124
  return $code
}

quoted() {
  local text=${1//\\/\\\\}
  text=${text//\"/\\\"}
  echo "\"${text//[[:cntrl:]]/ }\""
}

# record CASE STATUS [REASON] [SECONDS]
record() {
  local line
  line="{\"case\": $(quoted "$1"), \"card\": $(quoted "$card"), \"status\": \"$2\""
  [[ -z ${3:-} ]] || line+=", \"reason\": $(quoted "$3")"
  [[ -z ${4:-} ]] || line+=", \"seconds\": $4"
  echo "$line}" >>"$results"
  say "$(printf '%-36s%s' "$1" "$2${3:+: $3}")"
}

# Counts the lines that this stage has added.
summarize() {
  local lines kind line count counts=""
  mapfile -t -s "$earlier_lines" lines <"$results"
  for kind in passed failed cut_off not_run skipped met missed; do
    count=0
    for line in "${lines[@]}"; do
      if [[ $line =~ \"(status|target)\":\ \"$kind\" ]]; then count=$((count + 1)); fi
    done
    [[ $kind != met && $kind != missed ]] || kind="$kind their target"
    ((count == 0)) || counts+="${counts:+, }$count ${kind/_/ }"
  done
  say "== $stage: ${counts:-no case matches --only}"
}

read_flags "$@"
read -r -a launcher <<<"${ROWPOOL_CUDA_TEST_LAUNCHER:-}"
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
export ROWPOOL_TESTS_NEED_CUDA=1
case_flags+=(--only "$only")
# Under a launcher, the clock says nothing about a GPU.
((${#launcher[@]} == 0)) || case_flags+=(--hide-times)
"$here/rowpool-gpu-cases" sweep "${case_flags[@]}" --list >/dev/null || exit 2
card=$(within 120 "${launcher[@]}" "$here/rowpool-gpu-cases" card) || fail "found no GPU that these programs run on"

out=${out:-gpu-check-results}
log=$out/gpu-check.log
{ mkdir -p -- "$out" && : >>"$log"; } || fail "cannot write to $out"
scratch=$(mktemp -d) || fail "cannot make a temporary folder"
trap 'rm -rf "$scratch"' EXIT
# Background jobs ignore an interrupt, so they look for this folder before each test.
trap 'exit 130' INT TERM

failed=()
added_lines=0
for stage in "${stages[@]}"; do
  results=$out/$stage.jsonl
  : >>"$results" || fail "cannot write $results"
  earlier_lines=$(wc -l <"$results")
  stage_end=$((SECONDS + deadline))
  say "== $stage on $card, $(date -u +%FT%TZ)"
  "stage_$stage" || failed+=("$stage")
  summarize
  added_lines=$((added_lines + $(wc -l <"$results") - earlier_lines))
done
((added_lines)) || fail "no case or test matches --only '$only'"
say "The results are in $out"
((${#failed[@]} == 0)) || { say "FAILED: ${failed[*]}" && exit 1; }
