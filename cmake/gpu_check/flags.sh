# shellcheck shell=bash disable=SC2034
# The command line of gpu-check. build.sh reads it too, to refuse a mistake before a long build.

gpu_check_usage() {
  cat <<'END'
usage: ./build.sh gpu-check build
       ./build.sh gpu-check [STAGE...] [FLAG...]
       FOLDER/run [STAGE...] [FLAG...]

The stages are time, test, sweep and sanitize. With none named, all run in that order.

  --out DIR            where STAGE.jsonl and the log grow
  --deadline SECONDS   for each stage [450]
  --only REGEX         the cases or tests to run
  --batch N            of the largest cases [65536]
  --mebibytes N        of a case's tables together [16384]
  --iterations N       timed calls of each case [21]
  --vary CHOICE[=A,B]  sweep only this launch choice, over these values; may be repeated
END
}

# read_flags [ARGS]: sets stages, out, deadline, only and case_flags. The caller defines `fail`.
read_flags() {
  local flag value stage named=" " code=0
  stages=() case_flags=() out="" deadline=450 only=""
  while (($#)); do
    flag=${1%%=*}
    case $flag in
      time | test | sweep | sanitize) named+="$1 " ;;
      -h | --help) gpu_check_usage && exit ;;
      --out | --deadline | --only | --batch | --mebibytes | --iterations | --vary)
        if [[ $1 == *=* ]]; then value=${1#*=}; else value=${2:-} && { (($# < 2)) || shift; }; fi
        [[ -n $value ]] || fail "$flag needs a value"
        [[ $flag =~ out|only|vary || $value =~ ^[1-9][0-9]{0,8}$ ]] || fail "$flag is '$value'; expected a number from 1"
        case $flag in
          --out) out=$value ;;
          --deadline) deadline=$value ;;
          --only) only=$value ;;
          *) case_flags+=("$flag" "$value") ;;
        esac
        ;;
      build) fail "build takes no stages or flags" ;;
      *) fail "'$1' is neither a stage nor a flag; see --help" ;;
    esac
    shift
  done
  for stage in time test sweep sanitize; do
    if [[ $named == " " || $named == *" $stage "* ]]; then stages+=("$stage"); fi
  done
  ((${#stages[@]})) || fail "a stage takes no value"
  [[ " ${case_flags[*]}" != *" --vary "* || ${stages[*]} == *sweep* ]] || fail "--vary is for the stage sweep"
  only=${only:-.}
  # shellcheck disable=SC2319 # A bad pattern gives 2.
  [[ "" =~ $only ]] || code=$?
  ((code < 2)) || fail "--only is '$only', which is not a regular expression"
}
