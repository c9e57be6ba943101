// Compiles the Highway kernels once for each instruction set.

#include "src/cpu/simd_kernels.hpp"

#include <initializer_list>

// Shared code must be seen before the first target's attributes are switched on.
#include <rowpool/tables/detail/host/portable_kernels.hpp>

// Scalable vectors cannot form arrays, and the portable kernels serve older processors. The bit
// above NEON's is NEON without AES, which older Highways have no name for. The last two are
// baselines, which get no kernels.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | (HWY_NEON << 1) | HWY_EMU128 | HWY_SCALAR))
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "src/cpu/simd_kernels.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

#undef ROWPOOL_TARGET_NAME
#if HWY_TARGET == HWY_AVX3
#define ROWPOOL_TARGET_NAME "avx512"
#elif HWY_TARGET == HWY_AVX2
#define ROWPOOL_TARGET_NAME "avx2"
#elif HWY_TARGET == HWY_SSE4
#define ROWPOOL_TARGET_NAME "sse4"
#elif HWY_ARCH_ARM_A64 && HWY_TARGET == (HWY_TARGETS & (HWY_NEON << 1) ? HWY_NEON << 1 : HWY_NEON)
#define ROWPOOL_TARGET_NAME "neon"
#endif

#ifdef ROWPOOL_TARGET_NAME
#include "kernels/cpu/gradients-inl.hpp"
#include "kernels/cpu/kernel_set-inl.hpp"

namespace rowpool::detail::simd::HWY_NAMESPACE {
constexpr host::kernel_set kernels = make_kernel_set(ROWPOOL_TARGET_NAME);
constexpr host::gradient_kernels gradients = make_gradient_kernels(ROWPOOL_TARGET_NAME);
}  // namespace rowpool::detail::simd::HWY_NAMESPACE
#endif

#if HWY_ONCE
namespace rowpool::detail::simd {

const host::kernel_set* kernels_for([[maybe_unused]] cpu::isa set) {
#if HWY_ARCH_X86
  // Asking the processor is slow, above all in a virtual machine.
  static const std::int64_t supported = hwy::SupportedTargets();
  const auto if_runs = [](std::int64_t target, const host::kernel_set* kernels) {
    return (supported & target) != 0 ? kernels : nullptr;
  };
  switch (set) {
    case cpu::isa::avx512: return if_runs(HWY_AVX3, HWY_CHOOSE_AVX3(kernels));
    case cpu::isa::avx2: return if_runs(HWY_AVX2, HWY_CHOOSE_AVX2(kernels));
    case cpu::isa::sse4: return if_runs(HWY_SSE4, HWY_CHOOSE_SSE4(kernels));
    default: return nullptr;
  }
#elif HWY_ARCH_ARM_A64 && (HWY_TARGETS & (HWY_NEON << 1))
  return set == cpu::isa::neon ? &N_NEON_WITHOUT_AES::kernels : nullptr;
#elif HWY_ARCH_ARM_A64
  // Highway would ask for AES too, which no kernel uses.
  return set == cpu::isa::neon ? HWY_CHOOSE_NEON(kernels) : nullptr;
#else
  return nullptr;
#endif
}

const host::gradient_kernels& gradient_kernels_for(std::string_view name) {
  const std::initializer_list<const host::gradient_kernels*> built = {
#if HWY_ARCH_X86
    HWY_CHOOSE_AVX3(gradients),
    HWY_CHOOSE_AVX2(gradients),
    HWY_CHOOSE_SSE4(gradients)
#elif HWY_ARCH_ARM_A64 && (HWY_TARGETS & (HWY_NEON << 1))
    &N_NEON_WITHOUT_AES::gradients
#elif HWY_ARCH_ARM_A64
    HWY_CHOOSE_NEON(gradients)
#endif
  };
  for (const host::gradient_kernels* each : built) {
    if (each != nullptr && each->name == name) {
      return *each;
    }
  }
  return host::portable_gradient_kernels;
}

}  // namespace rowpool::detail::simd
#endif
