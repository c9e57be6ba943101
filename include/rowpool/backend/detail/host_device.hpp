#pragma once

// The host as a `device`.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>

#include <rowpool/backend/cpu_executor.hpp>
#include <rowpool/backend/detail/device.hpp>

namespace rowpool {
namespace detail {

namespace host {
struct kernel_set;
}

/// What rowpool::cpu has compiled.
struct cpu_library {
  result<cpu::isa> (*instruction_set)(std::optional<cpu::isa> held);
  const host::kernel_set* (*kernels_for)(cpu::isa set);
  status (*run_job)(const cpu::executor&, const job_ref&);
};

ROWPOOL_API extern const cpu_library compiled_cpu_library;

/// The library sets this as it is loaded, so that files which were built without it use it too, and
/// give the same bits whatever their flags.
ROWPOOL_API inline const cpu_library* linked_cpu_library = nullptr;

/// Null in a program without rowpool::cpu.
inline const cpu_library* find_cpu_library() {
#if defined(ROWPOOL_HAS_CPU)
  return &compiled_cpu_library;
#else
  return linked_cpu_library;
#endif
}

/// The `target` of the host's executors.
struct host_target {};

template <>
class device_for<cpu::executor> : public device {
 public:
  using target = host_target;

  explicit device_for(const cpu::executor& exec = {}) : device(true), exec_(exec) {}

  [[nodiscard]] result<shared_bytes> allocate(std::size_t bytes, allocation use) const override {
    return allocate_on_host(bytes, use == allocation::zeroed_huge);
  }

  status copy(const strided_copy& rows) const override {
    for (std::int64_t r = 0; r < rows.rows && rows.bytes > 0; ++r) {
      std::memcpy(rows.to + r * rows.to_stride, rows.from + r * rows.from_stride,
                  static_cast<std::size_t>(rows.bytes));
    }
    return {};
  }

  status clear(std::string_view /*name*/, void* data, std::size_t bytes) const override {
    if (bytes > 0) {
      std::memset(data, 0, bytes);
    }
    return {};
  }

  [[nodiscard]] result<memory_location> locate(const void* /*data*/) const override {
    return memory_location{};
  }
  status check_reach(std::string_view /*name*/, const void* /*data*/) const override { return {}; }
  [[nodiscard]] result<queue_ref> queue() const override { return queue_ref{}; }
  status order(const queue_ref& /*first*/, const queue_ref& /*second*/) const override {
    return {};
  }
  status wait() const override { return {}; }
  [[nodiscard]] bool is_capturing() const override { return false; }
  status check_can_wait(std::string_view /*what*/) const override { return {}; }

  [[nodiscard]] result<std::shared_ptr<device>> bind() const override { return shared(exec_); }

  /// It has no scheduler, since it may outlive this one's.
  [[nodiscard]] result<std::shared_ptr<device>> open_queue() const override { return shared({}); }

  status run_job(const job_ref& job) const override {
    const cpu_library* library = find_cpu_library();
    return library != nullptr ? library->run_job(exec_, job) : job.run_on_host(exec_, nullptr);
  }

  status run_pass(const pass_ref& pass, fault_record* record) const override {
    return pass.run_on_host(exec_, record);
  }

 private:
  static std::shared_ptr<device> shared(const cpu::executor& exec) {
    return std::make_shared<device_for>(exec);
  }

  cpu::executor exec_;
};

}  // namespace detail

inline result<cpu::isa> cpu::executor::instruction_set() const {
  if (const detail::cpu_library* library = detail::find_cpu_library()) {
    return library->instruction_set(isa_);
  }
  if (isa_.value_or(isa::portable) != isa::portable) {
    return detail::fail(errc::unsupported,
                        "only the portable kernels are linked; the others need rowpool::cpu");
  }
  return isa::portable;
}

}  // namespace rowpool
