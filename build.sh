#!/usr/bin/env bash
# Sets up, builds and runs Rowpool. Its own messages go to stderr.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=${ROWPOOL_BUILD_DIR:-$root/build/release}
# shellcheck source=cmake/setup.sh
source "$root/cmake/setup.sh"
# shellcheck source=cmake/gpu_check.sh
source "$root/cmake/gpu_check.sh"

usage() {
  cat <<'END'
usage: ./build.sh [--yes] COMMAND

  run [ARGS]       build rowpool-bench and run `rowpool-bench lookup ARGS`
  test [ARGS]      build the libraries, programs and tests, and run `ctest ARGS`
  compare kernels  race FBGEMM's C++ kernels, ggml and Eigen [--tune]
  compare SUITE    race its Python modules at lookup, train or ops [--data DIR]
  compare ssd      race fio and RocksDB [--folder DIR] [--rows N]
                   these take [--only REGEX] [--json FILE] [--chart FILE.svg]
  compare search   race PyTorch's clipping search [--tables FILE --table NAME] [--json FILE]
  compare deltas   time deltas and the tracking of changes [--rows N] [--json FILE]
  compare dist     race two MPI ranks against one [--rows N] [--wire FORMAT] [--json FILE]
  gpu-check        time and test the CUDA back end on a GPU [STAGE...] [--out DIR] [--help]
  gpu-check build  make a folder that does so on another machine

Missing Debian packages are installed, after asking unless you are root or pass --yes.
The build goes in build/release, or in $ROWPOOL_BUILD_DIR.
END
}

# configure [-DOPTION...]: the tests and CUDA stay off until asked for, so that `run` is quick.
configure() {
  if [[ ! -f $build/build.ninja ]]; then
    cmake -S "$root" -B "$build" -G Ninja -DROWPOOL_BUILD_TESTS=OFF -DROWPOOL_CUDA=OFF \
      -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "$@" >&2
  elif (($#)); then
    cmake -S "$root" -B "$build" "$@" >&2
  fi
}

# configure_with_cuda [-DOPTION...]
configure_with_cuda() {
  local settings
  mapfile -t settings < <(cuda_settings)
  configure --no-warn-unused-cli -DROWPOOL_CUDA="${ROWPOOL_CUDA:-AUTO}" "${settings[@]}" "$@"
}

compile() {
  cmake --build "$build" --parallel "$(cores)" --target "$@" >&2
}

# race_ssd [ARGS]
race_ssd() {
  install_packages "${build_packages[@]}" librocksdb-dev fio python3
  # Looks for RocksDB again.
  configure -DROWPOOL_BUILD_BENCHMARKS=ON
  compile rowpool-ssd-race
  "$build/benchmarks/rowpool-ssd-race" --folder "$build" "$@"
}

# race_deltas [ARGS]
race_deltas() {
  install_packages "${build_packages[@]}" python3
  configure -DROWPOOL_BUILD_BENCHMARKS=ON
  compile rowpool-delta-race
  "$build/benchmarks/rowpool-delta-race" --folder "$build" "$@"
}

# race_dist [ARGS]
race_dist() {
  install_packages "${build_packages[@]}" libopenmpi-dev openmpi-bin python3
  # Looks for MPI again.
  configure -DROWPOOL_BUILD_BENCHMARKS=ON
  compile rowpool-dist-bench
  "$root/cmake/local_ranks.sh" 2 "$build/bin/rowpool-dist-bench" "$@"
}

# race_kernels [ARGS]
race_kernels() {
  install_packages "${build_packages[@]}" libabsl-dev libeigen3-dev
  local peer packages ggml=${ROWPOOL_GGML_DIR:-$(conda_prefix ggml 'llama.cpp=9222=cpu*')}
  peer=$(python_environment peer "$root/benchmarks/compare/requirements.txt")
  packages=$("$peer/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
  configure -DROWPOOL_BUILD_BENCHMARKS=ON -DROWPOOL_PEER_PACKAGES="$packages" -DROWPOOL_GGML_DIR="$ggml"
  compile rowpool-kernel-race
  "$build/benchmarks/rowpool-kernel-race" "$@"
}

# race_search [ARGS]
race_search() {
  install_packages "${build_packages[@]}"
  local peer
  peer=$(python_environment peer "$root/benchmarks/compare/requirements.txt")
  configure
  compile rowpool-bench
  "$peer/bin/python" -B "$root/benchmarks/compare/search.py" --bench "$build/bin/rowpool-bench" "$@"
}

# race_fbgemm SUITE [ARGS]
race_fbgemm() {
  install_packages "${build_packages[@]}"
  local peer data=() logs=$root/../shared/data
  peer=$(python_environment peer "$root/benchmarks/compare/requirements.txt")
  configure
  compile rowpool-bench rowpool_c rowpool_floor rowpool_ops_race rowpool_live_race
  [[ ! -d $logs ]] || data=(--data "$logs")
  "$peer/bin/python" -B "$root/benchmarks/compare/main.py" --build "$build" "${data[@]}" "$@"
}

compare() {
  [[ ${1:-} =~ ^(kernels|lookup|train|ops|search|ssd|deltas|dist)$ ]] ||
    fail "compare needs a suite: kernels, lookup, train, ops, search, ssd, deltas or dist"
  local suite=$1 results=$build/compare-$1.json chart=$build/compare-$1.svg json="" flags=()
  shift
  while (($#)); do
    case $1 in
      --json=*) json=${1#*=} ;;
      --chart=*) chart=${1#*=} ;;
      --json) json=${2:?needs a file} && shift ;;
      --chart) chart=${2:?needs a file} && shift ;;
      -h | --help) usage && return ;;
      *) flags+=("$1") ;;
    esac
    shift
  done
  mkdir -p "$build"
  [[ -w $(dirname "$chart") && -w $(dirname "${json:-$results}") ]] || fail "cannot write $chart or $json"
  flags+=(--json "$results")
  if [[ $suite =~ kernels|search|ssd|deltas|dist ]]; then "race_$suite" "${flags[@]}"; else race_fbgemm "$suite" "${flags[@]}"; fi
  [[ -z $json || $json -ef $results ]] || cat "$results" >"$json"
  python3 -B "$root/benchmarks/compare/chart.py" "$results" "$chart"
  say "drew $chart"
}

arguments=()
for argument in "$@"; do
  if [[ $argument == --yes ]]; then agreed=yes; else arguments+=("$argument"); fi
done
set -- "${arguments[@]}"
command=${1:-}
shift || true

case $command in
  run)
    install_packages "${build_packages[@]}"
    if [[ " $* " == *" --device"[\ =]"cuda "* ]]; then configure_with_cuda; else configure; fi
    compile rowpool-bench
    exec "$build/bin/rowpool-bench" lookup "$@"
    ;;
  test)
    install_packages "${build_packages[@]}" "${test_packages[@]}"
    configure_with_cuda -DROWPOOL_BUILD_TESTS=ON
    compile all
    # More tests than cores, since many of them wait for the disk.
    exec ctest --test-dir "$build" --parallel $(($(cores) + 2)) --output-on-failure --no-tests=error "$@"
    ;;
  compare) compare "$@" ;;
  gpu-check) gpu_check "$root" "$@" ;;
  -h | --help | help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
