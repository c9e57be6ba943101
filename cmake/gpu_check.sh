# shellcheck shell=bash
# `./build.sh gpu-check`. It installs and downloads nothing. Source it after setup.sh.

# sanitize_cuda FOLDER TOOL TESTS [PREFIX...]: runs the tests cuda_TESTS with compute-sanitizer as their launcher.
sanitize_cuda() {
  say "compute-sanitizer, $2"
  # Some tests ask for what the runtime must refuse.
  local launcher="compute-sanitizer --tool $2 --report-api-errors no --print-limit 10 --error-exitcode 1"
  cmake -DROWPOOL_CUDA_TEST_LAUNCHER="$launcher" "$1" >/dev/null &&
    "${@:4}" ctest --test-dir "$1" --verbose --no-tests=error -R "^cuda_($3)$"
}

# gpu_check ROOT [ARGS of rowpool-gpu-grid]
gpu_check() {
  local root=$1 folder=${ROWPOOL_GPU_CHECK_DIR:-$1/build/gpu-check} launcher
  shift
  read -r -a launcher <<<"${ROWPOOL_CUDA_TEST_LAUNCHER:-}"
  PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
  command -v cmake >/dev/null || fail "gpu-check needs CMake 3.25 or later"
  command -v "${CUDACXX:-nvcc}" >/dev/null || fail "gpu-check needs the CUDA Toolkit; nvcc is not on the PATH"
  has_gpu || ((${#launcher[@]})) || fail "gpu-check found no NVIDIA driver or GPU; see what nvidia-smi says"

  local settings
  mapfile -t settings < <(cuda_settings)
  [[ -f $folder/CMakeCache.txt ]] || ! command -v ninja >/dev/null || settings+=(-G Ninja)
  cmake -S "$root/tests/gpu_check" -B "$folder" -DCMAKE_BUILD_TYPE=Release "${settings[@]}" >&2
  cmake --build "$folder" --parallel "$(cores)" --target all rowpool-gpu-grid >&2

  # Time on a GPU is scarce, so a failure does not keep the later parts from running.
  local failed=()
  export ROWPOOL_TESTS_NEED_CUDA=1
  say "the CUDA tests"
  ctest --test-dir "$folder" --parallel 4 --output-on-failure --no-tests=error -R "${ROWPOOL_GPU_CHECK_TESTS:-.}" ||
    failed+=(tests)

  if has_gpu && command -v compute-sanitizer >/dev/null; then
    sanitize_cuda "$folder" memcheck 'lookup|calls|faults|same_bits' || failed+=(memcheck)
    sanitize_cuda "$folder" synccheck lookup || failed+=(synccheck)
    say "racecheck gives only advice, since lanes do set one flag at the same time"
    sanitize_cuda "$folder" racecheck lookup timeout 60 || true
  else
    say "not running compute-sanitizer, which needs to be installed and to have a GPU"
  fi

  say "the lookup grid and training steps; the figures also go to $folder/grid.json"
  rm -f "$folder/grid.json"
  "${launcher[@]}" "$folder/benchmarks/rowpool-gpu-grid" "$@" --json "$folder/grid.json" || failed+=(grid)
  if python3 -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
    python3 -B "$root/benchmarks/gpu/torch_grid.py" "$folder/grid.json" || failed+=(torch)
  else
    say "not comparing with PyTorch: python3 has none that sees the GPU"
  fi
  ((${#failed[@]} == 0)) || { say "FAILED: ${failed[*]}" && return 1; }
}
