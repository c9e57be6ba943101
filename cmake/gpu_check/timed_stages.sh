# shellcheck shell=bash disable=SC2154
# The stages `time` and `sweep`, for run.sh.

# run_cases END COMMAND...: until SECONDS reaches END. The command lists its cases with --list, and
# otherwise appends a line to the results for each. If it dies, it is started again at the next case.
run_cases() {
  local end=$1 names listed first next=0 from code failed=0
  shift
  listed=$(within 60 "$@" --list 2>>"$log") || { say "$* could not list its cases" && return 1; }
  [[ -n $listed ]] || return 0
  mapfile -t names <<<"$listed"
  first=$(wc -l <"$results")
  while ((next < ${#names[@]} && SECONDS < end)); do
    from=$next
    within $((end > SECONDS ? end - SECONDS : 1)) "$@" --skip $next 2>&1 | tee -a "$log"
    code=${PIPESTATUS[0]}
    ((code == 0)) || failed=1
    next=$(($(wc -l <"$results") - first))
    # With 1, the command has itself recorded the case that stopped it.
    if ((next < ${#names[@]} && (code != 1 || next == from))); then
      if ((code == 124)); then
        record "${names[next]}" cut_off "the deadline came"
      else
        record "${names[next]}" failed "exit code $code"
      fi
      next=$((next + 1)) failed=1
    fi
  done
  for (( ; next < ${#names[@]}; ++next)); do
    record "${names[next]}" not_run "the deadline had passed"
    failed=1
  done
  return $failed
}

# run_program END COMMAND
run_program() {
  run_cases "$1" "${launcher[@]}" "$here/rowpool-gpu-cases" "$2" "${case_flags[@]}" --json "$results"
}

stage_time() {
  local failed=0
  # The last third is kept for PyTorch.
  run_program $((stage_end - deadline / 3)) time || failed=1
  (($(wc -l <"$results") > earlier_lines)) || return $failed
  if ((${#launcher[@]})); then
    record torch skipped "there are no times to compare under a launcher"
  elif within 60 python3 -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>>"$log"; then
    run_cases "$stage_end" python3 -B "$here/torch_cases.py" "$results" --after-lines "$earlier_lines" || failed=1
  else
    record torch skipped "python3 has no torch that sees the GPU"
  fi
  return $failed
}

stage_sweep() { run_program "$stage_end" sweep; }
