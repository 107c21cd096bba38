# shellcheck shell=bash disable=SC2154
# Runs the OpenMP test programs, several at a time.

readonly skip_status=77

# Prints "program|case|variables|error" for each run, from the manifest of test/programs.
list_runs() {
  local name program_plugins form variables case_name case_variables error
  while read -r name _ program_plugins form variables; do
    [[ $program_plugins == *$plugin* ]] || continue
    if [[ $plugin == amdgpu && $variables == *HSA_XNACK=1* && $architecture != *xnack* ]]; then
      record skipped "$name (this GPU has no XNACK)"
    elif [[ $form == whole ]]; then
      echo "$name||$variables|"
    elif launch 30 "$work/log" "$programs/$name" --list; then
      grep '|.*|' "$work/log" >"$work/cases" || record FAILED "$name lists no case" "$work/log"
      while IFS='|' read -r case_name case_variables error; do
        echo "$name|$case_name|$variables $case_variables|$error"
        if $quick; then break; fi
      done <"$work/cases"
    else
      record_failure $? "$name --list" "$work/log"
    fi
  done <"$bundle/programs/programs.txt"
}

# run_case LOG MODE PROGRAM CASE VARIABLES ERROR
run_case() {
  local log=$1 mode=$2 program=$3 case_name=$4 error=$6 settings name status=0
  read -ra settings <<<"BATON_COPY=$mode $5"
  name="$program${case_name:+ $case_name} with ${settings[*]}"
  launch 30 "$log" KMP_BLOCKTIME=0 "${settings[@]}" "$programs/$program" \
    ${case_name:+"$case_name"} || status=$?
  if ((status == skip_status)); then
    record skipped "$name ($(sed -n 's/^SKIP: //p' "$log"))"
  elif [[ -z $error ]] && ((status == 0)) && grep -qx PASS "$log"; then
    record passed "$name"
  elif [[ -n $error ]] && ((status != 0 && status != timed_out)) && grep -qF "$error" "$log"; then
    record passed "$name"
  else
    record_failure $status "$name" "$log"
  fi
}

# Takes every run whose number leaves this remainder.
run_share() {
  local mode=$1 share=$2 shares=$3 program case_name variables error
  while IFS='|' read -r program case_name variables error; do
    run_case "$work/log.$share" "$mode" "$program" "$case_name" "$variables" "$error"
  done < <(awk "NR % $shares == $share" "$work/runs")
}

# With no compiler to be found, only the bundle's cache can serve it.
run_jit_program() {
  if $simulate && [[ $plugin == cuda ]]; then
    record skipped 'perf_jit (the CUDA simulator cannot run PTX)'
    return
  fi
  cp -R "$bundle/cache" "$work/cache"
  run_case "$work/log" auto perf_jit '' "BATON_CACHE_DIR=$work/cache PATH=/nonexistent" ''
}

run_programs() {
  local mode share shares workers modes=(auto)
  shares=$(nproc)
  ((shares <= 8)) || shares=8
  # The mode changes nothing on NVIDIA GPUs.
  if [[ $plugin == amdgpu ]] && ! $quick; then modes+=(engine kernel); fi
  run_jit_program
  list_runs >"$work/runs"
  for mode in "${modes[@]}"; do
    echo "Running $(wc -l <"$work/runs") test cases with BATON_COPY=$mode" >&2
    workers=()
    for ((share = 0; share < shares; ++share)); do
      run_share "$mode" $share "$shares" &
      workers+=($!)
    done
    wait "${workers[@]}"
  done
}
