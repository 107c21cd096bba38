# shellcheck shell=bash
# Tables of what a warmed-up region costs, from a simulated driver's counts. The caller sets `build`
# to a build folder, and `keys` to the counts that it wants.
# shellcheck disable=SC2154

# on_rocr ARGUMENT...: `baton run` on the real ROCr.
on_rocr() {
  OMP_TARGET_OFFLOAD=mandatory timeout 120 "$build/bin/baton" run --sim-kfd --plugin amdgpu "$@"
}

# totals COMMAND...: prints the run's count for each key, a line each.
totals() (
  BATON_SIM_STATS=$(mktemp)
  export BATON_SIM_STATS
  trap 'rm "$BATON_SIM_STATS"' EXIT
  output=$("$@") || { echo "$output" >&2 && exit 1; }
  for key in "${keys[@]}"; do
    grep -oE "\"$key\": *[0-9]+" "$BATON_SIM_STATS" | grep -oE '[0-9]+$' || exit 1
  done
)

print_row() {
  printf '%-30s' "$1"
  printf ' %13s' "${@:2}"
  echo
}

# print_heading TITLE COLUMN...
print_heading() {
  echo
  print_row "$@"
}

# print_per_region LABEL REGIONS COMMAND...: what so many more regions add to a run, divided by
# their number. The command takes the number of regions as its last argument.
print_per_region() {
  local regions=$2 short long i counts=()
  short=$(totals "${@:3}" 2)
  long=$(totals "${@:3}" $((2 + regions)))
  mapfile -t short <<<"$short"
  mapfile -t long <<<"$long"
  for i in "${!keys[@]}"; do
    # Sleeps vary from run to run, so the longer one may have fewer.
    counts+=("$(awk -v added=$((long[i] - short[i])) -v regions="$regions" \
      'BEGIN { print (added > 0 ? sprintf("%.1f", added / regions) + 0 : 0) }')")
  done
  print_row "  $1" "${counts[@]}"
}
