# shellcheck shell=bash disable=SC2154
# The stages `test` and `sanitize`, for run.sh.

lanes=$(nproc)
lanes=$((lanes < 4 ? lanes : 4))

declare -A company_of seconds_of environment_of program_of arguments_of
tests=()
while IFS='|' read -r name company seconds environment program arguments; do
  tests+=("$name")
  company_of[$name]=$company seconds_of[$name]=$seconds environment_of[$name]=$environment
  program_of[$name]=$program arguments_of[$name]=$arguments
done <"$here/tests.txt"

# run_test CASE TEST SECONDS [PREFIX...]: sets code, output and taken, and adds the output to the log.
run_test() {
  local name=$1 test=$2 limit=$3 begin=$SECONDS environment arguments file=$scratch/$BASHPID.txt
  shift 3
  read -r -a environment <<<"${environment_of[$test]}"
  read -r -a arguments <<<"${arguments_of[$test]}"
  code=0
  # Not a pipe, which the child of a killed launcher could keep open.
  within $((limit < 1 ? 1 : limit)) env "${environment[@]}" "$@" "$here/${program_of[$test]}" "${arguments[@]}" \
    >"$file" 2>&1 </dev/null || code=$?
  taken=$((SECONDS - begin))
  # The first failures say the most, and the log must stay small enough to carry.
  output=$(head -c 100000 "$file" | tr -d '\0')
  rm -f "$file"
  printf -- '---- %s\n%s\n' "$name" "$output" >>"$log"
  if [[ $code == 0 && $output == *"No test cases matched"* ]]; then code=1; fi
}

# in_lanes COUNT FUNCTION CASE...: calls the function with each case and the number still to start.
in_lanes() {
  local count=$1 run=$2 lane workers=() worker failed=0 claims
  shift 2
  claims=$(mktemp -d -p "$scratch")
  for ((lane = 0; lane < count; ++lane)); do
    (
      for ((i = 1; i <= $#; ++i)); do
        # Only one lane can make the folder.
        mkdir "$claims/$i" 2>/dev/null || continue
        if ((SECONDS < stage_end)); then
          "$run" "${!i}" $(($# - i + 1)) || failed=1
        else
          record "${!i}" not_run "the deadline had passed"
          failed=1
        fi
      done
      exit $failed
    ) &
    workers+=($!)
  done
  for worker in "${workers[@]}"; do wait "$worker" || failed=1; done
  return $failed
}

one_test() {
  local limit code output taken
  # NCCL has a CUDA runtime of its own, which no launcher can stand in for.
  if [[ $1 == cuda_nccl ]] && ((${#launcher[@]})); then
    record "$1" skipped "NCCL cannot run under a launcher"
    return
  fi
  limit=$(seconds_left)
  run_test "$1" "$1" $((limit < ${seconds_of[$1]} ? limit : ${seconds_of[$1]})) "${launcher[@]}"
  if [[ $code == 127 && $output == *libnccl* ]]; then code=77; fi
  case $code in
    0) record "$1" passed "" "$taken" ;;
    77) record "$1" skipped "this machine cannot run it; see the log" ;;
    124) record "$1" cut_off "its time ran out" "$taken" && return 1 ;;
    *) record "$1" failed "exit code $code; see the log" "$taken" && return 1 ;;
  esac
}

stage_test() {
  local name shared=() alone=() failed=0
  for name in "${tests[@]}"; do
    [[ $name =~ $only ]] || continue
    if [[ ${company_of[$name]} == alone ]]; then alone+=("$name"); else shared+=("$name"); fi
  done
  # Each lookup of the live test then writes a gigabyte, which takes long enough to overlap a write.
  ((${#launcher[@]})) || local -x ROWPOOL_TESTS_LIVE_REPEATS=${ROWPOOL_TESTS_LIVE_REPEATS:-100000}
  in_lanes "$lanes" one_test "${shared[@]}" || failed=1
  in_lanes 1 one_test "${alone[@]}" || failed=1
  return $failed
}

# one_sanitized TOOL/TEST REMAINING: each gets its share of the time, so a slow one starves no other.
one_sanitized() {
  local code output taken rounds=$((($2 + lanes - 1) / lanes))
  # Its time limit must end the whole process group, or the test would live on and hold the GPU.
  # shellcheck disable=SC2034
  local timeout_flags=()
  # Some tests ask for what the runtime must refuse.
  run_test "$1" "${1#*/}" $(($(seconds_left) / rounds)) \
    compute-sanitizer --tool "${1%/*}" --report-api-errors no --print-limit 10 --error-exitcode 1
  # The exit code misses racecheck's warnings, and the reports of a run that was cut off.
  if [[ $output =~ =========\ +at\ |Race\ reported ]]; then
    record "$1" failed "the sanitizer made a report; see the log" "$taken" && return 1
  fi
  case $code in
    0) record "$1" passed "" "$taken" ;;
    124) record "$1" cut_off "no report before its time ran out" "$taken" ;;
    *) record "$1" failed "exit code $code; see the log" "$taken" && return 1 ;;
  esac
}

stage_sanitize() {
  local name chosen=()
  for name in {memcheck,racecheck,synccheck}/cuda_{lookup,training,ops,cache} \
    {memcheck,racecheck}/cuda_lean memcheck/cuda_{calls,faults,same_bits,quantize}; do
    [[ ! $name =~ $only ]] || chosen+=("$name")
  done
  ((${#chosen[@]})) || return 0
  if ((${#launcher[@]})); then
    record compute-sanitizer skipped "it needs a GPU, not a launcher"
  elif ! command -v compute-sanitizer >/dev/null; then
    record compute-sanitizer skipped "it is not on the PATH"
  else
    local -x ROWPOOL_TESTS_PERCENT=${ROWPOOL_TESTS_PERCENT:-5}
    in_lanes "$lanes" one_sanitized "${chosen[@]}"
  fi
}
