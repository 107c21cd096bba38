# shellcheck shell=bash disable=SC2154
# Starts programs within the time allowed, and records how they ended.

readonly out_of_time=250
readonly timed_out=124

# Chooses the C library. The system's drivers may need a newer one than the bundle has.
prepare_launches() {
  local system_libc oldest_libc
  # A setting left in the user's shell would change what is checked.
  unset "${!BATON_@}" "${!LIBOMP@}" "${!OMP_@}" "${!KMP_@}"
  ulimit -c 0
  deadline=$seconds
  system_path=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/opt/rocm/lib
  if $simulate; then system_path=$bundle/lib/baton/sim; fi
  system_libc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || system_libc='glibc 0'
  oldest_libc=$(sort -V - "$bundle/lib/system/version" <<<"$system_libc" | head -n 1)
  if $bundled_libc || [[ $oldest_libc != "$(<"$bundle/lib/system/version")" ]]; then
    bundled_libc=true
    system_path=$bundle/lib/system:$system_path
  fi
}

# launch SECONDS LOG [NAME=VALUE...] PROGRAM [ARGUMENT...]
# Runs on Baton as `baton run` would, or on the runtime in $runtime_folder. The status is the
# program's, $timed_out or $out_of_time.
launch() {
  local limit=$1 log=$2 grace=2 settings=() status=0 marker
  shift 2
  : >"$log"
  ((limit <= deadline - SECONDS)) || limit=$((deadline - SECONDS))
  ((limit > 0)) || return $out_of_time
  # By its bare name, since LD_PRELOAD cannot hold a path with a space.
  [[ -n ${runtime_folder-} ]] || settings=(LD_PRELOAD=libbaton-tasks.so)
  while [[ $1 =~ ^[A-Z_]+= ]]; do settings+=("$1") && shift; done
  local path=${runtime_folder:-$bundle/lib/baton}:$bundle/lib/libomp:${1%/*}:$system_path
  local command=("$@")
  if $bundled_libc; then command=("$bundle/lib/system/ld-linux-x86-64.so.2" "$@"); fi
  timeout --kill-after=$grace "$limit" env "LD_LIBRARY_PATH=$path" "LIBOMPTARGET_PLUGIN=$plugin" \
    KMP_WARNINGS=0 ${settings[@]+"${settings[@]}"} "${command[@]}" >"$log" 2>&1 </dev/null &
  marker=$work/running.$!
  : >"$marker"
  wait $! 2>/dev/null || status=$?
  rm "$marker"
  return $status
}

# Ends the runs that an interruption left behind.
stop_runs() {
  local marker worker
  for worker in $(jobs -p); do kill "$worker" 2>/dev/null; done
  for marker in "$work"/running.*; do kill "${marker##*.}" 2>/dev/null; done
}

# record OUTCOME NAME [LOG]
record() {
  echo "$1: $2" >>"$work/outcomes"
  if [[ $1 == FAILED ]]; then echo "FAILED: $2" >&2; fi
  if [[ -s ${3-} ]]; then
    printf '\n### %s\n\n%s\n' "$2" "$(tail -n 20 "$3" | cut -c 1-400)" >>"$work/details"
  fi
  write_results
}

# record_failure STATUS NAME LOG [OUTCOME]
record_failure() {
  if (($1 == out_of_time || $1 == timed_out && SECONDS >= deadline)); then
    record "${4:-NOT RUN}" "$2 (no time left)"
  elif (($1 == timed_out)); then
    record "${4:-FAILED}" "$2 (time limit)" "$3"
  else
    record "${4:-FAILED}" "$2 (status $1)" "$3"
  fi
}
