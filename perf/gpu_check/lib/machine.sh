# shellcheck shell=bash disable=SC2034,SC2154
# Finds the GPU, the bundle's programs for it, and a stock runtime to compare with.

fact() { echo "- $1: $2" | tee -a "$work/machine" >&2; }

kernel_driver() {
  if $simulate; then
    echo simulated
  elif [[ $plugin == cuda ]]; then
    timeout 10 nvidia-smi --query-gpu=driver_version --format=csv,noheader ||
      cat /proc/driver/nvidia/version
  else
    cat /opt/rocm/.info/version || cat /sys/module/amdgpu/version
  fi 2>/dev/null | head -n 1
}

# A cubin also runs on later GPUs of its major version.
choose_programs() {
  local candidate processor=${architecture%%:*}
  programs=$bundle/programs/$processor
  if [[ $plugin == cuda ]]; then
    for candidate in "$bundle/programs/${processor%?}"?; do
      [[ ${candidate##*/} > $processor ]] || programs=$candidate
    done
  fi
  # The CUDA simulator runs x86-64 twins, which only these programs have.
  if $simulate && [[ $plugin == cuda || ! -d $programs ]]; then
    programs=$bundle/programs/simulated
  fi
  [[ -d $programs ]] && return
  record FAILED "no programs for $processor: use scripts/gpu-check --arch $processor"
  return 1
}

find_gpu() {
  local name driver
  fact Baton "$(<"$bundle/version")"
  fact Date "$(date -u '+%F %R UTC')"
  fact CPU "$(sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo), $(nproc) cores"
  fact System "$(uname -sr), $(getconf GNU_LIBC_VERSION)"
  if $bundled_libc; then fact 'C library' "the bundle's $(<"$bundle/lib/system/version")"; fi
  for plugin in $plugins; do
    if ! launch 60 "$work/log" "$bundle/bin/perf_limit" "$plugin"; then
      echo "$plugin: $(<"$work/log")" >>"$work/drivers"
      continue
    fi
    { read -r name && read -r architecture && read -r driver && read -r driver_library; } \
      < <(tail -n 4 "$work/log")
    fact GPU "$name, $architecture"
    fact Driver "$driver ($(kernel_driver))"
    if $simulate; then fact Note 'The driver is simulated, so the times mean nothing.'; fi
    choose_programs
    return
  done
  record FAILED 'no GPU was found' "$work/drivers"
  return 1
}

# Without persistence mode, NVIDIA's kernel driver sets the GPU up again for each process that finds
# it unused, which takes seconds. The process that prevents this has no context and does no work.
keep_driver_started() {
  [[ $plugin != cuda ]] || launch "$seconds" "$work/idle.log" "$bundle/bin/perf_limit" cuda idle &
}

# Sets stock_path, if there is one. Later versions run clang 19's programs under that name.
find_stock() {
  local candidate name
  stock_path=''
  if [[ -z $stock ]] && ! $quick; then
    for candidate in /usr/lib/llvm-{19,2?}/lib "$bundle/lib/stock"; do
      if [[ -e $candidate/libomptarget.so ]]; then stock=$candidate; fi
    done
  fi
  if [[ -z $stock ]]; then
    fact Stock 'not compared'
    return
  fi
  stock=$(cd "$stock" && pwd)
  mkdir "$work/stock"
  ln -s "$stock/libomptarget.so" "$work/stock/libomptarget.so.19.1"
  # Stock opens the driver by its name without a version, which containers often lack.
  name=${driver_library##*/}
  ln -s "$driver_library" "$work/stock/${name%%.so*}.so"
  stock_path=$work/stock:$stock
  fact Stock "$(basename "$(readlink -f "$stock/libomptarget.so")")"
}
