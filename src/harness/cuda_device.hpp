#pragma once

#include <memory>

#include "src/harness/cuda_runtime.hpp"

namespace rowpool::bench {

/// See `device_memory`.
struct cuda_device : cudart::stream {
  static constexpr bool is_host = false;
  cuda::executor exec = executor();

  /// It may read all that this one has queued.
  [[nodiscard]] cuda_device another() const {
    wait();
    return {};
  }

  [[nodiscard]] table take(const table_view& from) const {
    return cuda::copy_to_device(exec, from).value();
  }
  [[nodiscard]] table bring(const table_view& from) const {
    return cuda::copy_to_host(exec, from).value();
  }

  static std::shared_ptr<std::int64_t> host_words(std::int64_t count) {
    const auto made = std::make_shared<cudart::array<std::int64_t> >(count, cudart::memory::pinned);
    return {made, made->data()};
  }
};

}  // namespace rowpool::bench
