#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <rowpool/core/scheduler.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::cpu {

/// An instruction set. Of two that a processor runs, the later is faster.
enum class isa : std::uint8_t { portable, sse4, neon, avx2, avx512 };

/// The enumerator's name, such as "avx2". Needs `rowpool::cpu`.
ROWPOOL_API std::string_view to_string(isa set);

/// Whether this build has kernels for `set` and this processor runs them. Needs `rowpool::cpu`.
ROWPOOL_API bool is_supported(isa set);

/// Runs SIMD kernels, chosen at run time, on the calling thread or on a scheduler's. In a program
/// without `rowpool::cpu` it runs the portable kernels. Cheap to copy, and threads may share it.
class executor {
 public:
  /// Runs on the calling thread alone.
  executor() = default;

  /// Splits large calls into tasks for `tasks`, which must outlive those calls.
  explicit executor(scheduler& tasks) : tasks_(&tasks) {}

  /// A copy that is held to `set`, whatever `ROWPOOL_ISA` says. A plan keeps the kernels of the
  /// executor that made it.
  [[nodiscard]] executor with_isa(isa set) const {
    executor held = *this;
    held.isa_ = set;
    return held;
  }

  /// The instruction set in use: the one from `with_isa`, else the best that is supported and not
  /// above the environment's `ROWPOOL_ISA`. Fails if `with_isa` named an unsupported one, or
  /// `ROWPOOL_ISA` an unknown one.
  [[nodiscard]] result<isa> instruction_set() const;

  /// The scheduler, or null.
  [[nodiscard]] scheduler* tasks() const { return tasks_; }

 private:
  scheduler* tasks_ = nullptr;
  std::optional<isa> isa_;
};

}  // namespace rowpool::cpu
