# shellcheck shell=bash
# `./build.sh gpu-check`. It installs and downloads nothing. Source it after setup.sh.

# shellcheck source=cmake/gpu_check/flags.sh
source "$(dirname "${BASH_SOURCE[0]}")/gpu_check/flags.sh"

# build_gpu_check ROOT BUILD: leaves BUILD/portable, and sets folder_bytes to its size.
build_gpu_check() {
  command -v cmake >/dev/null || fail "gpu-check needs CMake 3.25 or later"
  command -v "${CUDACXX:-nvcc}" >/dev/null || fail "gpu-check needs the CUDA Toolkit; nvcc is not on the PATH"
  # Nothing here can run the programs, so they are for another machine.
  has_gpu || [[ -n ${ROWPOOL_CUDA_TEST_LAUNCHER:-} ]] || local CUDAARCHS=${CUDAARCHS:-90}
  local settings
  mapfile -t settings < <(cuda_settings)
  [[ -f $2/CMakeCache.txt ]] || ! command -v ninja >/dev/null || settings+=(-G Ninja)
  cmake -S "$1/tests/gpu_check" -B "$2" -DCMAKE_BUILD_TYPE=Release "${settings[@]}" >&2
  cmake --build "$2" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(cores)}" >&2
  rm -rf "$2/portable"
  cmake --install "$2" --prefix "$2/portable" --component gpu_check --strip >/dev/null
  folder_bytes=$(du -sb "$2/portable" | cut -f1)
  say "$2/portable has $(((folder_bytes + 999999) / 1000000)) MB"
}

# gpu_check ROOT [ARGS]
gpu_check() {
  local root=$1 folder=${ROWPOOL_GPU_CHECK_DIR:-$1/build/gpu-check} folder_bytes
  shift
  PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
  if [[ $* == build ]]; then
    build_gpu_check "$root" "$folder"
    ((folder_bytes < 60000000)) || fail "the folder must stay under 60 MB; name fewer architectures in CUDAARCHS"
    return
  fi
  read_flags "$@"
  has_gpu || [[ -n ${ROWPOOL_CUDA_TEST_LAUNCHER:-} ]] ||
    fail "gpu-check found no NVIDIA driver or GPU; \`gpu-check build\` makes a folder to take to one"
  build_gpu_check "$root" "$folder"
  exec "$folder/portable/run" --out "$folder/results" "$@"
}
