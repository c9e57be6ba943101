#include "src/cpu/optimizers.hpp"

#include <rowpool/train/detail/host/update_kernel.hpp>

namespace rowpool::detail::simd {
namespace {

/// A type of this file alone, so that the linker never takes a caller's build of a kernel instead.
template <class Optimizer>
struct compiled_here {
  static constexpr state_layout state = Optimizer::state;
  Optimizer settings;

  [[nodiscard]] auto rule(const training_step& now) const { return settings.rule(now); }
};

}  // namespace

train::update_kernels built_in_kernels(int number) {
  train::update_kernels kernels;
  built_in_optimizers::with(number, [&]<class Optimizer>(Optimizer /*kind*/) {
    kernels = train::own_kernels<host_target, compiled_here<Optimizer>>::get();
  });
  return kernels;
}

}  // namespace rowpool::detail::simd
