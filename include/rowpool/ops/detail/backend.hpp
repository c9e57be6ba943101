#pragma once

// Joins an executor to the passes of operators.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/backend/detail/host_runner.hpp>
#include <rowpool/backend/detail/strided_copy.hpp>

struct CUstream_st;

namespace rowpool {
namespace cpu {
class executor;
}

namespace detail::ops {

struct host_backend {
  static constexpr bool is_device = false;

  static result<std::int64_t> own_bytes(std::int64_t /*items*/, bool /*sorts*/) { return 0; }

  static status check_reach(const auto& /*exec*/, std::string_view /*name*/, const void* /*data*/) {
    return {};
  }

  static status clear(const auto& /*exec*/, fault_record* record) { return report({}, record); }

  static status report(const fault_record& found, fault_record* record) {
    if (record != nullptr) {
      *record = found;
    }
    return found.to_status();
  }
};

/// The portable executor's passes are compiled where they are used.
template <class Executor>
struct backend : host_backend, needs_host<Executor> {
  template <class Pass>
  static status run(const Executor& /*exec*/, const Pass& pass, fault_record* record) {
    return report(run_on_host(pass, nullptr), record);
  }
};

template <>
struct backend<cpu::executor> : host_backend {
#if defined(ROWPOOL_HAS_CPU)
  template <class Pass>
  ROWPOOL_API static status run(const cpu::executor& exec, const Pass& pass, fault_record* record);
#else
  /// It gives the bits of the library's.
  template <class Pass>
  static status run(const std::same_as<cpu::executor> auto& exec, const Pass& pass,
                    fault_record* record) {
    return report(run_on_host(pass, exec.tasks()), record);
  }
#endif
};

template <>
struct backend<cuda::executor> {
  static constexpr bool is_device = true;

  ROWPOOL_API static result<std::int64_t> own_bytes(std::int64_t items, bool sorts);
  ROWPOOL_API static status check_reach(const cuda::executor& exec, std::string_view name,
                                        const void* data);
  ROWPOOL_API static status clear(const cuda::executor& exec, fault_record* record);

  template <class Pass>
  ROWPOOL_API static status run(const cuda::executor& exec, const Pass& pass, fault_record* record);

  /// Whether `data` is in the memory of another device than the current one.
  ROWPOOL_API static result<bool> is_remote(const void* data);

  /// Has the executor's stream wait for `other`, of the device that has `data`; or the other way.
  ROWPOOL_API static status order(const cuda::executor& exec, CUstream_st* other, const void* data,
                                  bool other_first);

  ROWPOOL_API static status copy(const cuda::executor& exec, const strided_copy& rows);
};

}  // namespace detail::ops
}  // namespace rowpool
