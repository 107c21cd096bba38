# shellcheck shell=bash disable=SC2034,SC2154
# Times Baton in each copy mode, beside hand-written driver calls and stock libomptarget.

# Stock's faults are reported, but are not Baton's.
benchmark_failed() {
  local status=$1 name=$2 column=$3
  if [[ $column == batch ]] && grep -q 'copy_batch failed with status 500' "$work/log"; then
    record skipped "$name, $column (this needs a driver for CUDA 13)"
  elif [[ $column == stock* ]]; then
    record_failure "$status" "$name on $column" "$work/log" skipped
  else
    record_failure "$status" "$name, $column" "$work/log"
  fi
}

# time_scenarios TABLE COLUMN SCENARIOS [NAME=VALUE...] PROGRAM [ARGUMENT...]
# One process runs them all, since a driver is slow to start. After a failure, another one goes on
# with the next scenario.
time_scenarios() {
  local table=$1 column=$2 remaining measured status failures=0
  read -ra remaining <<<"$3"
  shift 3
  echo "Timing: $column" >&2
  while ((${#remaining[@]} && failures < 3)); do
    status=0
    launch 30 "$work/log" "$@" "$length" "${remaining[@]}" || status=$?
    awk -v table="$table" -v column="$column" \
      '$2 == "ns" { print table "|" $1 "|" column "|" $3 / 1000 }' "$work/log" >>"$work/figures"
    measured=$(awk '$2 == "ns"' "$work/log" | wc -l)
    if ((status == 0 && measured == ${#remaining[@]})); then
      ((failures)) || record passed "benchmarks, $column"
      return
    fi
    benchmark_failed "$status" "benchmark ${remaining[measured]-at exit}" "$column"
    ((status != timed_out && status != out_of_time)) || return
    remaining=("${remaining[@]:measured+1}")
    failures=$((failures + 1))
  done
}

# time_qmc COLUMN NAME=VALUE...
time_qmc() {
  local column=$1 variant options
  shift
  echo "Timing QMC: $column" >&2
  for variant in "${qmc_variants[@]}"; do
    read -ra options <<<"$variant"
    launch 30 "$work/log" "$@" "$programs/perf_qmc_gpu" "${options[@]}" || {
      benchmark_failed $? "QMC $variant" "$column"
      return
    }
    awk -v cell="${variant//--/}|$column" \
      '$2 == "walker_steps_per_s" { print "steps|" cell "|" $3 }' "$work/log" >>"$work/figures"
    record passed "QMC $variant, $column"
  done
}

# on_each_runtime FUNCTION: calls it with a column's name and that runtime's settings.
on_each_runtime() {
  local mode runtime_folder stock_settings=(OMP_TARGET_OFFLOAD=mandatory)
  "$1" Baton
  if [[ $plugin == amdgpu ]]; then
    for mode in engine kernel; do "$1" "Baton, $mode" BATON_COPY=$mode; done
  fi
  [[ -n $stock_path ]] || return 0
  # Stock has no setting for the plugin, and numbers four x86-64 devices first if there are twins.
  if [[ $programs == */simulated ]]; then stock_settings+=(OMP_DEFAULT_DEVICE=4); fi
  runtime_folder=$stock_path
  "$1" stock "${stock_settings[@]}"
  # With its other way to wait, so that a gain from spinning is not taken for one from batching.
  if [[ $plugin == cuda ]]; then
    "$1" 'stock, spinning' "${stock_settings[@]}" "LD_PRELOAD=$bundle/bin/libearly_context.so"
  else
    "$1" 'stock, sleeping' "${stock_settings[@]}" LIBOMPTARGET_AMDGPU_STREAM_BUSYWAIT=0
  fi
}

time_overhead() {
  time_scenarios us "$1" "$small $large $without_limit $chains" "${@:2}" \
    "$programs/perf_overhead_gpu"
}

time_without_tasks() {
  time_scenarios us 'Baton, no tasks' "nowait $chains" LD_PRELOAD= "$programs/perf_overhead_gpu"
}

# time_limit TECHNIQUE SCENARIOS
time_limit() {
  local carrier=''
  if $simulate && [[ $plugin == cuda ]]; then carrier=$programs/twin_carrier.so; fi
  time_scenarios limit "$1" "$2" "LD_PRELOAD=$carrier" "$bundle/bin/perf_limit" "$plugin" \
    "$programs/$plugin.image" "$1"
}

time_limits() {
  local technique
  for technique in pinned staged; do time_limit $technique "$small $large $chains"; done
  [[ $plugin == cuda ]] || return 0
  for technique in kernels flag arguments batch graph; do time_limit $technique "$small"; done
  for technique in register threads; do time_limit $technique "$large"; done
}

run_benchmarks() {
  local round rounds=3 length=150ms
  local small='empty present16 scalar qmc arrays8:512 transfer:4096 transfer:32768 transfer:262144'
  local large='arrays8:131072 transfer:2097152 arrays8:4194304 transfer:67108864'
  local without_limit='args64 arrays16 update alloc launches128 temporaries threads2 nowait'
  local chains='pipeline:4096 pipeline:2097152 stencil'
  local qmc_variants=('--electrons=96 --moves=288' '--electrons=768 --moves=96'
    '--electrons=768 --moves=96 --pinned')
  if $quick || $simulate; then
    rounds=1 length=2x small='empty scalar qmc arrays8:512' large=transfer:6000000
    without_limit='update temporaries nowait' chains='pipeline:4096 stencil'
    qmc_variants=('--electrons=4 --crowds=2 --walkers=1')
  fi

  # The columns take turns, so that a machine whose speed drifts favours none of them.
  for ((round = 0; round < rounds; ++round)); do
    on_each_runtime time_overhead
    time_without_tasks
    on_each_runtime time_qmc
    time_limits
  done
}

run_tuning() {
  echo 'Tuning' >&2
  if launch 90 "$work/tuning" "$bundle/bin/baton" tune; then
    record passed 'baton tune'
  else
    record_failure $? 'baton tune' "$work/tuning"
  fi
}
