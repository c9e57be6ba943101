#include "src/cuda/bound_device.hpp"

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <rowpool/backend/cuda_executor.hpp>

#include "src/cuda/runtime.hpp"

namespace rowpool::detail::gpu {
namespace {

class bound_device final : public device {
 public:
  bound_device(shared_stream stream, int number)
      : device(false),
        stream_(std::move(stream)),
        plain_(cuda::executor(stream_.get())),
        number_(number) {}

  [[nodiscard]] result<shared_bytes> allocate(std::size_t bytes, allocation use) const override {
    return here([&] { return plain_.allocate(bytes, use); });
  }
  status copy(const strided_copy& rows) const override {
    return here([&] { return plain_.copy(rows); });
  }
  status clear(std::string_view name, void* data, std::size_t bytes) const override {
    return here([&] { return plain_.clear(name, data, bytes); });
  }
  [[nodiscard]] result<memory_location> locate(const void* data) const override {
    return here([&] { return plain_.locate(data); });
  }
  status check_reach(std::string_view name, const void* data) const override {
    return here([&] { return plain_.check_reach(name, data); });
  }
  [[nodiscard]] result<queue_ref> queue() const override {
    return queue_ref{stream_.get(), number_};
  }
  status order(const queue_ref& first, const queue_ref& second) const override {
    return here([&] { return plain_.order(first, second); });
  }
  status wait() const override {
    return here([&] { return plain_.wait(); });
  }
  [[nodiscard]] bool is_capturing() const override {
    const result<bool> found = here([&] { return result<bool>(plain_.is_capturing()); });
    return found && *found;
  }
  status check_can_wait(std::string_view what) const override {
    return here([&] { return plain_.check_can_wait(what); });
  }
  [[nodiscard]] result<std::shared_ptr<device>> bind() const override {
    return here([&] { return bind_stream(stream_); });
  }
  [[nodiscard]] result<std::shared_ptr<device>> open_queue() const override {
    return here([&] { return plain_.open_queue(); });
  }
  status run_job(const job_ref& job) const override {
    return here([&] { return plain_.run_job(job); });
  }
  status run_pass(const pass_ref& pass, fault_record* record) const override {
    return here([&] { return plain_.run_pass(pass, record); });
  }

  /// If it fails, so does the thread's next call, which reports that.
  void adopt_thread() const override { static_cast<void>(cudaSetDevice(number_)); }

 private:
  /// Returns `call()`, a status or a result, made with this GPU current.
  template <class Call>
  [[nodiscard]] std::invoke_result_t<Call> here(const Call& call) const {
    ROWPOOL_TRY(check_not_inherited(made_, "an object"));
    std::optional<std::invoke_result_t<Call>> outcome;
    const auto body = [&] {
      outcome.emplace(call());
      return status{};
    };
    ROWPOOL_TRY(on_device(number_, std::cref(body)));
    return std::move(*outcome);
  }

  shared_stream stream_;
  device_for<cuda::executor> plain_;
  int number_;
  fork_detector made_;
};

}  // namespace

result<std::shared_ptr<device>> bind_stream(shared_stream stream) {
  const result<device_state> current = current_device_state();
  ROWPOOL_TRY(current.status());
  return std::shared_ptr<device>(
      std::make_shared<bound_device>(std::move(stream), current->number));
}

}  // namespace rowpool::detail::gpu
