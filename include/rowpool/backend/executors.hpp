#pragma once

// The tuned CPU back end, of the CMake target rowpool::cpu. In a program without that, its executor
// runs the portable kernels.

#include <cstdint>
#include <optional>
#include <string_view>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/core/scheduler.hpp>
#include <rowpool/core/thread_pool.hpp>
#include <rowpool/lookup/detail/host/memory.hpp>
#include <rowpool/lookup/detail/lookup_job.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/tables/detail/convert_job.hpp>
#include <rowpool/train/detail/host/training.hpp>

// Linking the CMake target defines this.
#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/portable.hpp>
#endif

namespace rowpool {
namespace cpu {

/// An instruction set. Of two that a machine runs, the later is faster.
enum class isa : std::uint8_t { portable, sse4, neon, avx2, avx512 };

/// The enumerator's name, such as "avx2".
ROWPOOL_API std::string_view to_string(isa set);

/// Whether this build has kernels for `set` and this processor runs them.
ROWPOOL_API bool is_supported(isa set);

/// Runs SIMD kernels, chosen at run time, on the calling thread or on a scheduler's. Cheap to copy.
class executor {
 public:
  /// Starts no threads.
  executor() = default;

  /// Splits large calls into tasks for `tasks`, which must outlive them.
  explicit executor(scheduler& tasks) : tasks_(&tasks) {}

  /// The same executor, held to `set` whatever `ROWPOOL_ISA` says. A plan keeps the kernels of the
  /// executor that made it.
  [[nodiscard]] executor with_isa(isa set) const {
    executor held = *this;
    held.isa_ = set;
    return held;
  }

  /// The instruction set in use: the one from `with_isa`, else the best that is supported and not
  /// above the environment's `ROWPOOL_ISA`. Fails if the first is unsupported or the last unknown.
  [[nodiscard]] result<isa> instruction_set() const;

  /// The scheduler, or null.
  [[nodiscard]] scheduler* tasks() const { return tasks_; }

 private:
  scheduler* tasks_ = nullptr;
  std::optional<isa> isa_;
};

}  // namespace cpu

using default_executor = cpu::executor;

namespace detail {

/// What rowpool::cpu has compiled.
struct cpu_library {
  result<cpu::isa> (*instruction_set)(std::optional<cpu::isa> held);
  result<plan> (*prepare)(const cpu::executor&, plan_shape);
  status (*lookup)(const lookup_job&, cpu::scheduler*);
  status (*convert)(const cpu::executor&, const convert_job&);
  status (*group)(train::grouping_job&, cpu::scheduler*);
  status (*backward)(const train::trainer_state&, const train::backward_call&, fault_record*,
                     const host::erased_optimizer&, cpu::scheduler*);
  host::erased_optimizer (*erase_built_in)(int number, const void* optimizer);
};

ROWPOOL_API extern const cpu_library compiled_cpu_library;

/// The library sets this as it is loaded, for the files that were built without it. Their inline
/// functions then do what those of other files do, so it does not matter which the linker keeps.
ROWPOOL_API inline const cpu_library* linked_cpu_library = nullptr;

#if defined(ROWPOOL_HAS_CPU)
#define ROWPOOL_ON_CPU(call, without_library) (::rowpool::detail::compiled_cpu_library.call)
#else
#define ROWPOOL_ON_CPU(call, without_library)                                                     \
  (::rowpool::detail::linked_cpu_library != nullptr ? ::rowpool::detail::linked_cpu_library->call \
                                                    : (without_library))
#endif

template <>
struct backend<cpu::executor> : host::memory_backend {
  static result<plan> prepare(const cpu::executor& exec, plan_shape shape) {
    ROWPOOL_TRY(exec.instruction_set().status());
    return ROWPOOL_ON_CPU(prepare(exec, std::move(shape)),
                          host::make_plan(std::move(shape), host::portable_kernels()));
  }

  static status lookup(const cpu::executor& exec, const lookup_job& job) {
    return ROWPOOL_ON_CPU(lookup(job, exec.tasks()), host::lookup(job, exec.tasks()));
  }

  static status convert(const cpu::executor& exec, const convert_job& job) {
    ROWPOOL_TRY(exec.instruction_set().status());
    return ROWPOOL_ON_CPU(convert(exec, job),
                          host::convert(job, host::portable_kernels(), exec.tasks()));
  }
};

template <>
struct training_backend<cpu::executor>
    : host::common_training<cpu::executor, training_backend<cpu::executor>> {
  static status group(const cpu::executor& exec, train::grouping_job& job) {
    return ROWPOOL_ON_CPU(group(job, exec.tasks()), host::group(job, exec.tasks()));
  }

  static status run(const cpu::executor& exec, const train::trainer_state& model,
                    const train::backward_call& call, fault_record* record,
                    const host::erased_optimizer& how) {
    return ROWPOOL_ON_CPU(backward(model, call, record, how, exec.tasks()),
                          host::backward(model, call, record, how, exec.tasks()));
  }

  /// The library has the built-in optimizers, so that the caller's flags change neither their bits
  /// nor their speed.
  template <class Optimizer>
  static host::erased_optimizer erase(const Optimizer& how) {
    if constexpr (constexpr int number = built_in_optimizers::number_of<Optimizer>(); number >= 0) {
      return ROWPOOL_ON_CPU(erase_built_in(number, &how), host::erase(how));
    } else {
      return host::erase(how);
    }
  }
};

}  // namespace detail

inline result<cpu::isa> cpu::executor::instruction_set() const {
  return ROWPOOL_ON_CPU(
      instruction_set(isa_),
      isa_.value_or(isa::portable) == isa::portable
          ? result<isa>(isa::portable)
          : detail::fail(errc::unsupported,
                         "only the portable kernels are linked; the others need rowpool::cpu"));
}

#undef ROWPOOL_ON_CPU

}  // namespace rowpool
