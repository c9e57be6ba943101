#!/usr/bin/env bash
# Uses Rowpool from outside, in each way that it can be had. Usage: check.sh BUILD_DIR [full]
# BUILD_DIR is a finished static build; a shared one is made here. Without `full`, it leaves out the
# builds that would compile the libraries with other flags, and tries only the top-level headers alone.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
static_build=$1
full=${2:-}
work=$(mktemp -d)
# Builds that lie beside the first and have its flags find most of their objects in a ccache.
beside=$(cd "$static_build" && pwd)-$$
same_flags=(-DCMAKE_CUDA_ARCHITECTURES=80-virtual -DROWPOOL_WERROR=ON)
cuda_headers=${CUDA_HOME:-/usr/local/cuda}/include
trap 'rm -rf "$work" "$beside"-*' EXIT

# Shows a command's output only if it fails.
quietly() { "$@" >"$work/log" 2>&1 || { cat "$work/log" && exit 1; }; }

expect() {
  local what=$1
  shift
  "$@" || { echo "packaging: FAILED: $what" && exit 1; }
  echo "packaging: $what"
}

build() {
  local source=$1 folder=$2
  shift 2
  quietly cmake -S "$source" -B "$folder" -G Ninja "$@"
  quietly cmake --build "$folder" --parallel "$(nproc)" ${only:+--target "$only"}
}

looks_up() { [[ $("$1/quickstart") == $'40 42 44 46 20 21 22 23 \n0 0 0 0 30 31 32 33 ' ]]; }

# consume NAME COMPONENTS [-DOPTION...]
consume() {
  mkdir "$beside-$1"
  ln -s "$beside-$1" "$work/$1"
  build "$root/tests/packaging/consumer" "$beside-$1" -DCOMPONENTS="$2" "${@:3}"
  expect "$1 runs a lookup" looks_up "$work/$1"
  [[ $2 != *storage* ]] || expect "$1 trains a stored table" quietly env -C "$work/$1" ./tiered_training
  [[ $2 != *dist* ]] || expect "$1 trains on two ranks" quietly "$root/cmake/local_ranks.sh" 2 "$work/$1/sharded_training"
  [[ $2 != *rocksdb* ]] || expect "$1 opens RocksDB" env -C "$work/$1" ./rocksdb_store
  [[ $2 != *";c" ]] || expect "$1 passes the C tests" env -C "$work" "$work/$1/c_abi"
}

# refuses COMPONENT WORDS [-DOPTION...]
refuses() {
  local log
  ! log=$(cmake -S "$root/tests/packaging/consumer" -B "$work/without-$1" -DCOMPONENTS="$1" \
    -DCMAKE_PREFIX_PATH="$work/static" "${@:3}" 2>&1) && [[ $(tr -s ' \n' ' ' <<<"$log") == *"$2"* ]]
}

install_and_move() {
  quietly cmake --install "$1" --strip --prefix "$work/first-place"
  mv "$work/first-place" "$2"
}

# lists_none GREP_OPTIONS PATTERN COMMAND...: the command succeeds and prints lines, of which grep picks none.
lists_none() {
  local listed
  listed=$("${@:3}") && [[ -n $listed ]] && ! grep "$1" "$2" <<<"$listed"
}

exported() { nm -D --defined-only "$@" | grep -E '^[0-9a-f]+ '; }
exports_only_c() { lists_none -v ' rowpool_' exported "$1"; }
exports_only_rowpool() { lists_none -vE ' _Z(NK?|T[VIS]N)7rowpool' exported "$@"; }
has_soname() { [[ $(readelf -d "$2") =~ soname:\ \[[a-z_]+\.so\.$1\] ]]; }
under_mb() { (($(stat -L -c %s "$2") < $1 * 1000000)); }
needs_no_cuda() { lists_none -E 'libcuda|libnv|rowpool_cuda' ldd "$@"; }
needs_only_cudart() { lists_none -E 'libnv|libcuda[.]' ldd "$@"; }
fails() { ! "$@" &>/dev/null; }

# Runs on a GPU or through the launcher if there is one, and must otherwise say what is missing.
looks_up_on_cuda() {
  local launcher said
  read -r -a launcher <<<"${ROWPOOL_CUDA_TEST_LAUNCHER:-}"
  # A launcher cannot stand in for a runtime that is linked in.
  ldd "$1/cuda_lookup" | grep -q libcudart || launcher=()
  said=$("${launcher[@]}" "$1/cuda_lookup" 2>&1) && [[ $said == "40 42 44 46 "* ]] && return
  ((${#launcher[@]} == 0)) && [[ $said == *"or use the CPU" ]]
}

# compiles_alone INCLUDE_DIR: public headers, as a user's own warnings would see them.
compiles_alone() {
  local others depth=1 modes='-fno-exceptions -include &'
  [[ -z $full ]] || { depth=9 && modes+='\n-fexceptions -include &'; }
  others=$(pkg-config --cflags-only-I eigen3 mpi-c | sed 's/-I/-isystem /g')
  # shellcheck disable=SC2086
  (cd "$1" && find rowpool -maxdepth $depth -name '*.h*' -not -path '*/detail/*' -not -path '*/kernels/*') |
    grep -v "$([[ -e $cuda_headers/nccl.h ]] && echo '^$' || echo nccl)" |
    sed "s/.*/$modes/" |
    xargs -L 1 -P "$(nproc)" g++ -std=c++20 -fsyntax-only -Wall -Wextra -Wconversion -Werror -I "$1" \
      $others -DOMPI_SKIP_MPICXX -isystem "$cuda_headers" -x c++ /dev/null
}

# builds_with_pkg_config PREFIX
builds_with_pkg_config() {
  local flags
  read -r -a flags < <(PKG_CONFIG_PATH=$(echo "$1"/lib*/pkgconfig) pkg-config --cflags --libs rowpool)
  cc -std=c99 -pedantic -Wall -Wextra -Wconversion -Werror "$root/tests/c/c_abi_test.c" "${flags[@]}" -o "$work/c99"
  env -C "$work" LD_LIBRARY_PATH="$(echo "$1"/lib*)" ./c99
}

for check in exports_only_{c,rowpool} needs_{no_cuda,only_cudart}; do
  expect "$check fails on a missing file" fails "$check" "$work/missing.so"
done

quietly cpack --config "$static_build/CPackConfig.cmake" -B "$work/archive"
mkdir "$work/static"
tar -xf "$work"/archive/rowpool-*.tar.gz -C "$work/static" --strip-components 1
expect "public headers compile alone" compiles_alone "$work/static/include"
expect "a C99 program builds from pkg-config's flags" builds_with_pkg_config "$work/static"

build "$root" "$beside-shared" -DBUILD_SHARED_LIBS=ON -DROWPOOL_BUILD_TESTS=OFF -DROWPOOL_BUILD_EXAMPLES=OFF \
  "${same_flags[@]}"
install_and_move "$beside-shared" "$work/shared"
rm -r "$beside-shared"

for kind in static shared; do
  build "$root/examples/find_package" "$work/$kind-example" -DCMAKE_PREFIX_PATH="$work/$kind"
  expect "the example runs against a moved $kind install" looks_up "$work/$kind-example"
  expect "it compiles no kernel of its own" lists_none -F detail::host:: nm -C "$work/$kind-example"/CMakeFiles/*/quickstart.cpp.o
  consume "$kind-components" "rocksdb;storage;workload;dist;cpu;io;c" -DCMAKE_PREFIX_PATH="$work/$kind"
  expect "the $kind rowpool-bench runs" quietly "$work/$kind/bin/rowpool-bench" lookup --rows 99
  expect "the $kind C library exports only its API" exports_only_c "$work/$kind"/lib*/librowpool_c.so
done
expect "the C++ libraries export only Rowpool's names" exports_only_rowpool "$work"/shared/lib*/librowpool_{[^c],c[pu]}*.so
expect "the C library keeps the first release's soname" has_soname 0 "$work"/shared/lib*/librowpool_c.so
expect "a C++ library's soname has the whole version" has_soname '[0-9]+\.[0-9]+\.[0-9]+' "$work"/shared/lib*/librowpool_cpu.so
expect "the CPU libraries load no CUDA" needs_no_cuda "$work"/shared/lib*/librowpool_{[^c]*,cpu,c}.so
expect "the CPU library is under 10 MB" under_mb 10 "$work"/shared/lib*/librowpool_cpu.so

no_highway=-DCMAKE_DISABLE_FIND_PACKAGE_hwy=ON
consume core-without-highway core -DCMAKE_PREFIX_PATH="$work/static" $no_highway
expect "a missing dependency is named" refuses cpu "'cpu' needs the package hwy" $no_highway
expect "an unknown component is named" refuses gpu "'gpu' does not exist"

as_subdirectory=(-DHOW=subdirectory -DSOURCE="$root" "${same_flags[@]}")
if [[ -n $full ]]; then
  consume add_subdirectory "cpu;io;storage;c" -DROWPOOL_IO_URING=OFF -DCMAKE_CUDA_FLAGS="-O3 -DNDEBUG" "${as_subdirectory[@]}"
else
  only=quickstart consume add_subdirectory cpu -DCMAKE_BUILD_TYPE=Release "${as_subdirectory[@]}"
fi
expect "a project that links no CUDA compiles none" lists_none -F .cu.o ninja -C "$work/add_subdirectory" -t commands all

if [[ -n $(find "$work/static" -name rowpool-cuda.cmake) ]]; then
  nccl=$(find "$work/static" -name rowpool-nccl.cmake -printf ';nccl')
  for kind in static shared; do
    build "$root/tests/packaging/consumer" "$work/$kind-cuda" -DCOMPONENTS="cuda$nccl" -DCMAKE_PREFIX_PATH="$work/$kind"
    expect "a project with no CUDA compiler links the $kind CUDA library" looks_up_on_cuda "$work/$kind-cuda"
    expect "the $kind C library for CUDA exports only its API" exports_only_c "$work/$kind"/lib*/librowpool_c_cuda.so
    expect "it needs nothing of CUDA but the runtime" needs_only_cudart "$work/$kind"/lib*/librowpool_c_cuda.so
    expect "the $kind CPU libraries need no CUDA" needs_no_cuda "$work/$kind"/lib*/librowpool_c.so "$work/$kind-example/quickstart"
  done
  expect "the CUDA library is under 30 MB" under_mb 30 "$work"/shared/lib*/librowpool_cuda.so
  expect "the installed kernels compile into a user's" quietly nvcc -std=c++20 -c -I "$work/static/include" \
    "$root/examples/fused_scores.cu" -o "$work/fused.o"
  expect "a missing toolkit is named" refuses cuda "'cuda' needs the package CUDAToolkit" -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON
  if [[ -n $full ]]; then
    build "$root/tests/packaging/consumer" "$beside-add_subdirectory" -DCOMPONENTS=cuda
    expect "add_subdirectory links the CUDA library" looks_up_on_cuda "$work/add_subdirectory"
  fi
fi

build "$root" "$work/core-build" -DROWPOOL_CORE_ONLY=ON
rm -r "$work/static"
install_and_move "$work/core-build" "$work/static"
expect "a component that was not built is named" refuses cuda "'cuda' was not built: ROWPOOL_CORE_ONLY was on" --fresh

# A repository of the working tree, so that uncommitted changes are tested too.
mkdir "$work/repository"
cp -r "$root"/{CMakeLists.txt,cmake,include,kernels,src} "$work/repository"
git -C "$work/repository" init --quiet --initial-branch main
git -C "$work/repository" add .
git -C "$work/repository" -c user.name=test -c user.email=test@example.com commit --quiet -m Test
if [[ -n $full ]]; then
  only=quickstart CXX=${ROWPOOL_OTHER_CXX:-c++} consume FetchContent cpu -DHOW=fetch -DSOURCE="$work/repository"
fi
consume FetchContent-core-only core -DHOW=fetch -DSOURCE="$work/repository" -DROWPOOL_CORE_ONLY=ON $no_highway
