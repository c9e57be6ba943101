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
  test [ARGS]      build everything and run `ctest ARGS`
  compare SUITE    race FBGEMM at lookup, train or ops [--json FILE] [--only REGEX] [--data DIR]
  compare ssd      race fio and RocksDB [--json FILE] [--only REGEX] [--folder DIR] [--rows N]
  gpu-check        on a GPU: the CUDA tests, then the lookup grid [--batch N] [--mebibytes N]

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

compare_ssd() {
  install_packages "${build_packages[@]}" librocksdb-dev fio
  # Looks for RocksDB again.
  configure -DROWPOOL_BUILD_BENCHMARKS=ON
  compile rowpool-ssd-race
  exec "$build/benchmarks/rowpool-ssd-race" --folder "$build" "$@"
}

compare() {
  [[ ${1:-} =~ ^(lookup|train|ops|ssd)$ ]] || fail "compare needs a suite: lookup, train, ops or ssd"
  [[ $1 != ssd ]] || compare_ssd "${@:2}"
  install_packages "${build_packages[@]}"
  local peer data=() logs=$root/../shared/data
  peer=$(python_environment peer "$root/benchmarks/compare/requirements.txt")
  configure
  compile rowpool-bench rowpool_c rowpool_floor rowpool_ops_race
  [[ ! -d $logs ]] || data=(--data "$logs")
  exec "$peer/bin/python" -B "$root/benchmarks/compare/main.py" --build "$build" "${data[@]}" "$@"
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
    exec ctest --test-dir "$build" --parallel "$(cores)" --output-on-failure --no-tests=error "$@"
    ;;
  compare) compare "$@" ;;
  gpu-check) gpu_check "$root" "$@" ;;
  -h | --help | help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
