#!/usr/bin/env bash
# Sets up, builds and runs Rowpool. Its own messages go to stderr.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=${ROWPOOL_BUILD_DIR:-$root/build/release}
# shellcheck source=cmake/setup.sh
source "$root/cmake/setup.sh"

usage() {
  cat <<'END'
usage: ./build.sh [--yes] COMMAND

  run [ARGS]       build rowpool-bench and run `rowpool-bench lookup ARGS`
  test [ARGS]      build everything and run `ctest ARGS`
  compare lookup   race FBGEMM [--json FILE] [--only REGEX] [--data DIR]

Missing Debian packages are installed, after asking unless you are root or pass --yes.
The build goes in build/release, or in $ROWPOOL_BUILD_DIR.
END
}

# configure [-DOPTION...]: the tests stay off until asked for, so that `run` needs no Catch2.
configure() {
  if [[ ! -f $build/build.ninja ]]; then
    cmake -S "$root" -B "$build" -G Ninja -DROWPOOL_BUILD_TESTS=OFF \
      -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "$@" >&2
  elif (($#)); then
    cmake -S "$root" -B "$build" "$@" >&2
  fi
}

compile() {
  cmake --build "$build" --parallel "$(cores)" --target "$@" >&2
}

compare() {
  [[ ${1:-} == lookup ]] || fail "compare needs a suite; this version has: lookup"
  install_packages "${build_packages[@]}"
  local peer data=() logs=$root/../shared/data
  peer=$(python_environment peer "$root/benchmarks/compare/requirements.txt")
  configure
  compile rowpool-bench rowpool_c rowpool_floor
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
    configure
    compile rowpool-bench
    exec "$build/bin/rowpool-bench" lookup "$@"
    ;;
  test)
    install_packages "${build_packages[@]}" "${test_packages[@]}"
    configure -DROWPOOL_BUILD_TESTS=ON
    compile all
    exec ctest --test-dir "$build" --parallel "$(cores)" --output-on-failure --no-tests=error "$@"
    ;;
  compare) compare "$@" ;;
  gpu-check) fail "this version has no CUDA back end" ;;
  -h | --help | help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
