# shellcheck shell=bash disable=SC2154
# The steps of .ci/run that emulate another processor.

# Unpacks Debian's Highway for Arm into a folder, and adds no architecture to the system.
fetch_arm_highway() {
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$1/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$1/apt")
  mkdir -p "$1/apt/lists/partial"
  "${apt[@]}" update
  (cd "$1/apt" && "${apt[@]}" download libhwy-dev libhwy1)
  find "$1/apt" -maxdepth 1 -name '*.deb' -exec dpkg -x {} "$1" ';'
}

step_arm() {
  local root=${XDG_CACHE_HOME:-$HOME/.cache}/rowpool/arm64
  [[ -d $root/usr/lib ]] || fetch_arm_highway "$root"
  cmake -S . -B build/arm -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-cpu;cortex-a72;-L;/usr/aarch64-linux-gnu" \
    -DCMAKE_PREFIX_PATH="$root/usr" -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON -DCMAKE_CXX_FLAGS_RELEASE=-O1 \
    -DROWPOOL_BUILD_BENCHMARKS=OFF -DROWPOOL_BUILD_EXAMPLES=OFF -DROWPOOL_WERROR=ON
  local target=lookup_test tests=(-R '^(formats|lookup|properties|training|golden)$')
  # The crashes take five minutes under QEMU, and run no kernel that the other tests do not.
  # QEMU 7.2 itself aborts when a child of fork starts a thread, as those of `fork` and `folders` do.
  if is_full; then target=all tests=(-L cpu -E '^(crashes|fork|folders)$'); fi
  cmake --build build/arm --parallel "$(cores)" --target $target
  ROWPOOL_TESTS_NEED_ISA=neon ROWPOOL_TESTS_PERCENT=$(percent 5) ctest --test-dir build/arm "${ctest_options[@]}" "${tests[@]}"
}

# Westmere has SSE4 and no AVX. Core 2 has neither.
step_old_x86() {
  [[ $(uname -m) == x86_64 ]] || { skip "it needs an x86 build" && return; }
  local names='lookup|golden|formats|c_abi|c_training' commands each
  if is_full; then names+='|ops|c_storage'; fi
  commands=$(ctest --test-dir "$ROWPOOL_BUILD_DIR" --show-only --verbose -R "^($names)$" | grep -oP 'Test command: \K.*')
  for each in Westmere:sse4 core2duo:portable; do
    ROWPOOL_TESTS_NEED_ISA=${each#*:} xargs -t -L 1 -P "$(cores)" \
      env -C "$ROWPOOL_BUILD_DIR/tests" qemu-x86_64 -cpu "${each%:*}" <<<"$commands"
  done
}
