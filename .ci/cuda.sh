# shellcheck shell=bash disable=SC2154
# The CUDA steps of .ci/run. Without a GPU, kernels run under the PTX interpreter ptxsim.

interpreter=${PTXSIM:-$PWD/../shared/ptxsim/run}
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

has_nvcc() { command -v nvcc >/dev/null; }
interprets() { has_nvcc && ! has_gpu && [[ -x $interpreter ]]; }

# On a GPU, CUDA tests that find no device fail instead of being skipped.
if has_nvcc && has_gpu; then export ROWPOOL_TESTS_NEED_CUDA=1; fi
if has_nvcc; then export ROWPOOL_CUDA=ON; fi

# refuses_cuda WORDS COMMAND...: rowpool-bench must exit with 3 and say WORDS.
refuses_cuda() {
  local said code=0
  said=$("${@:2}" "$ROWPOOL_BUILD_DIR/bin/rowpool-bench" lookup --device cuda 2>&1) || code=$?
  echo "$said"
  [[ $code == 3 && $said == *"$1"* ]]
}

# interpret [ARGS of ctest]
interpret() {
  ROWPOOL_TESTS_NEED_CUDA=1 ROWPOOL_TESTS_PERCENT=$(percent 25) \
    "$interpreter" ctest --test-dir "$ROWPOOL_BUILD_DIR" "${ctest_options[@]}" -L cuda "$@"
}

# The CUDA tests, which the step `tests` built and skipped, in a seeded random interleaving.
# NCCL has a CUDA runtime of its own, which the interpreter cannot replace.
step_interpreted() {
  interprets || { skip "it needs nvcc and ptxsim, and no GPU" && return; }
  local left_out='nccl|kernel_benchmarks'
  is_full || left_out+='|cuda_bench|cuda_dist_1'
  PTXSIM_SEED=${PTXSIM_SEED:-1} PTXSIM_DEVICES=2 PTXSIM_PEER=0 PTXSIM_STRICT_MASKS=1 interpret -E "$left_out"
  if is_full; then interpret -E nccl; else interpret -R kernel_benchmarks; fi
  python3 -B benchmarks/gpu/counts.py "$interpreter" "$ROWPOOL_BUILD_DIR/bin/rowpool-bench"
  refuses_cuda "no NVIDIA driver" env
  refuses_cuda "no CUDA device" env PTXSIM_DEVICES=0 "$interpreter"
  refuses_cuda "is sm_75 and this build has kernels for 80" env PTXSIM_ARCH=75 "$interpreter"
}

# A full run builds for Turing, whose maximum takes other instructions. Any other run builds with the
# flags of the step `tests`, so that ccache has the kernels. Every timed case checks its results.
step_gpu_check() {
  interprets || { skip "it needs nvcc and ptxsim, and no GPU" && return; }
  local architecture=80-virtual tests='^cuda_(lookup|calls|cache|ops)$' folder=build/gpu-check settings
  if is_full; then architecture=75 tests=.; fi
  (
    export CUDAARCHS=$architecture PTXSIM_ARCH=${architecture%-*} ROWPOOL_CUDA_TEST_LAUNCHER=$interpreter
    mapfile -t settings < <(cuda_settings)
    cmake -S tests/gpu_check -B $folder -G Ninja -DROWPOOL_WERROR=ON "${settings[@]}"
    rm -rf $folder/results
    ./build.sh gpu-check build
    ./build.sh gpu-check time sweep --batch 16 --mebibytes 1 --iterations 1 --deadline 3600 | sed '/  passed$/d'
    $folder/portable/run test --only "$tests" --out $folder/results --deadline 3600 ||
      { cat $folder/results/gpu-check.log && false; }
    cat $folder/results/*.jsonl | python3 -m json.tool --json-lines >/dev/null
  )
}

step_architectures() {
  has_nvcc || { skip "it needs nvcc" && return; }
  if ! is_full; then
    # The kernels with the fewest registers to spare.
    python3 -B benchmarks/gpu/resources.py src/cuda/{pool,lean_pool,backward,update,passes,joined_passes}.cu
    return
  fi
  python3 -B benchmarks/gpu/resources.py src/cuda/*.cu
  local known
  known=$(nvcc --list-gpu-code | sed 's/sm_//' | grep -xE '75|89|90|100|120' | paste -sd,)
  python3 -B benchmarks/gpu/resources.py src/cuda/{pool,lean_pool,group,backward,update}.cu --architectures "$known"

  local cuda12=${XDG_CACHE_HOME:-$HOME/.cache}/rowpool/cuda12
  if [[ ! -x $cuda12/bin/nvcc ]]; then
    command -v micromamba >/dev/null || { skip "its part for CUDA 12 needs micromamba" && return; }
    micromamba create --yes --quiet --prefix "$cuda12" --channel conda-forge \
      'cuda-nvcc-tools=12.*' 'cuda-nvcc-impl=12.*' 'cuda-cudart-dev=12.*' 'cuda-cccl=12.*'
  fi
  python3 -B benchmarks/gpu/resources.py src/cuda/*.cu --architectures 60 --nvcc "$cuda12/bin/nvcc"
  python3 -B benchmarks/gpu/resources.py src/cuda/{pool,backward,update}.cu --architectures 70 --nvcc "$cuda12/bin/nvcc"
}
