# shellcheck shell=bash disable=SC2154
# Times Baton in each copy mode, beside hand-written driver calls and stock libomptarget.

readonly copy_modes=(auto engine kernel)

# Stock's faults are reported, but are not Baton's.
benchmark_failed() {
  local status=$1 name=$2 column=$3
  if [[ $column == stock* ]]; then
    record_failure "$status" "$name on $column" "$work/log" skipped
  else
    record_failure "$status" "$name, $column" "$work/log"
  fi
}

# time_scenarios COLUMN SCENARIOS [NAME=VALUE...] PROGRAM [ARGUMENT...]
# One process runs them all, since a driver is slow to start. After a failure, another one goes on
# with the next scenario.
time_scenarios() {
  local column=$1 remaining measured status failures=0
  read -ra remaining <<<"$2"
  shift 2
  echo "Timing: $column" >&2
  while ((${#remaining[@]} && failures < 3)); do
    status=0
    launch 30 "$work/log" "$@" "$length" "${remaining[@]}" || status=$?
    awk -v column="$column" '$2 == "ns" { print "us|" $1 "|" column "|" $3 / 1000 }' "$work/log" \
      >>"$work/figures"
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
  local runtime_folder stock_settings=(OMP_TARGET_OFFLOAD=mandatory)
  "$1" Baton
  "$1" 'Baton, engine' BATON_COPY=engine
  if [[ $plugin == amdgpu ]]; then "$1" 'Baton, kernel' BATON_COPY=kernel; fi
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
  time_scenarios "$1" "$with_limit $without_limit" "${@:2}" "$programs/perf_overhead_gpu"
}

run_benchmarks() {
  local memory round rounds=3 length=150ms carrier=''
  local with_limit='empty present16 scalar qmc arrays8:512 arrays8:131072 arrays8:4194304'
  with_limit+=' transfer:4096 transfer:32768 transfer:262144 transfer:2097152 transfer:67108864'
  local without_limit='args64 arrays16 update alloc launches128 temporaries threads2 nowait'
  local qmc_variants=('--electrons=96 --moves=288' '--electrons=768 --moves=96'
    '--electrons=768 --moves=96 --pinned')
  if $quick || $simulate; then
    rounds=1 length=2x with_limit='empty scalar qmc arrays8:512' without_limit='update temporaries'
    qmc_variants=('--electrons=4 --crowds=2 --walkers=1')
  fi
  if $simulate && [[ $plugin == cuda ]]; then carrier=$programs/twin_carrier.so; fi

  # The columns take turns, so that a machine whose speed drifts favours none of them.
  for ((round = 0; round < rounds; ++round)); do
    on_each_runtime time_overhead
    for memory in pinned staged; do
      time_scenarios "driver, $memory" "$with_limit" "LD_PRELOAD=$carrier" \
        "$bundle/bin/perf_limit" "$plugin" "$programs/$plugin.image" "$memory"
    done
    on_each_runtime time_qmc
  done
}
