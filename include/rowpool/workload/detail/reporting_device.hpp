#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include <rowpool/backend/detail/device.hpp>

namespace rowpool::workload {

class reporter;

namespace detail {

/// Forwards every call to another device, and tells a reporter of the lookups that succeed.
class ROWPOOL_API reporting_device : public rowpool::detail::device {
 public:
  using allocation = rowpool::detail::allocation;
  using queue_ref = rowpool::detail::queue_ref;

  /// Borrows `inner`, unless `owner` keeps it, and the reporter.
  reporting_device(const device& inner, const reporter& to, std::shared_ptr<device> owner = {})
      : device(inner.is_host()), inner_(inner), to_(to), owner_(std::move(owner)) {}

  [[nodiscard]] result<std::shared_ptr<device>> bind() const override;
  status run_job(const rowpool::detail::job_ref& job) const override;

  [[nodiscard]] result<rowpool::detail::shared_bytes> allocate(std::size_t bytes,
                                                               allocation use) const override {
    return inner_.allocate(bytes, use);
  }
  status copy(const rowpool::detail::strided_copy& rows) const override {
    return inner_.copy(rows);
  }
  status clear(std::string_view name, void* data, std::size_t bytes) const override {
    return inner_.clear(name, data, bytes);
  }
  [[nodiscard]] result<rowpool::detail::memory_location> locate(const void* data) const override {
    return inner_.locate(data);
  }
  status check_reach(std::string_view name, const void* data) const override {
    return inner_.check_reach(name, data);
  }
  [[nodiscard]] result<queue_ref> queue() const override { return inner_.queue(); }
  status order(const queue_ref& first, const queue_ref& second) const override {
    return inner_.order(first, second);
  }
  status wait() const override { return inner_.wait(); }
  [[nodiscard]] bool is_capturing() const override { return inner_.is_capturing(); }
  status check_can_wait(std::string_view what) const override {
    return inner_.check_can_wait(what);
  }
  [[nodiscard]] result<std::shared_ptr<device>> open_queue() const override {
    return inner_.open_queue();
  }
  void adopt_thread() const override { inner_.adopt_thread(); }
  status run_pass(const rowpool::detail::pass_ref& pass, fault_record* record) const override {
    return inner_.run_pass(pass, record);
  }

 private:
  const device& inner_;
  const reporter& to_;
  std::shared_ptr<device> owner_;
};

/// A base class, so that the inner device is made before the one that forwards to it.
template <class Executor>
struct inner_device {
  rowpool::detail::device_for<Executor> inner;
};

}  // namespace detail

template <class Executor>
struct reported;

}  // namespace rowpool::workload

template <class Executor>
// NOLINTNEXTLINE(misc-multiple-inheritance)
class rowpool::detail::device_for<rowpool::workload::reported<Executor>> final
    : workload::detail::inner_device<Executor>,
      public workload::detail::reporting_device {
 public:
  // NOLINTNEXTLINE(readability-redundant-typename): Clang 14 needs it.
  using target = typename device_for<Executor>::target;

  explicit device_for(const workload::reported<Executor>& exec)
      : workload::detail::inner_device<Executor>{device_for<Executor>(exec.exec)},
        reporting_device(this->inner, *exec.to) {}
};
