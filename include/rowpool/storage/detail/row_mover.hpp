#pragma once

// How a tiered table reaches the memory of its cache, without linking that memory's back end.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include <rowpool/cache/primitives.hpp>
#include <rowpool/core/detail/pages.hpp>

namespace rowpool::detail {

/// Moves have finished when they return, and do not wait for the caller's own queue beyond its last
/// `fence`. Any thread may call.
class ROWPOOL_API row_mover {
 public:
  using rows = tensor_view<std::byte, 2>;

  row_mover() = default;
  row_mover(const row_mover&) = delete;
  row_mover& operator=(const row_mover&) = delete;
  virtual ~row_mover() = default;

  [[nodiscard]] virtual bool is_device() const = 0;

  /// Zeroed memory for the executor, and host memory that moves may start or end in.
  virtual result<shared_bytes> allocate(std::size_t bytes) = 0;
  virtual result<shared_bytes> allocate_staging(std::size_t bytes) = 0;

  /// Comes first on a thread that the library has started for its moves.
  virtual void adopt_thread() {}

  /// The next `fence` covers what this CUDA stream has now.
  virtual status follow(void* /*stream*/) { return {}; }
  /// Later moves wait for all that the caller has queued so far, and for the streams followed.
  virtual status fence() { return {}; }

  /// Refuses `what` if the caller's stream is being captured.
  virtual status check_not_capturing(std::string_view /*what*/) { return {}; }
  /// Waits until the host may read one of the caller's arrays, and refuses one that it cannot.
  virtual status await(std::string_view /*name*/, const void* /*data*/) { return {}; }

  /// Copies one of the caller's arrays to the host, after the work that may be writing it.
  virtual status fetch(void* to, const void* from, std::size_t bytes) = 0;

  virtual status copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual status put(rows cached, std::span<const std::int32_t> slots, rows staged) = 0;
  virtual status select(rows staged, rows cached, std::span<const std::int32_t> slots) = 0;
};

template <class Executor>
class host_mover final : public row_mover, needs_host<Executor> {
 public:
  [[nodiscard]] bool is_device() const override { return false; }

  result<shared_bytes> allocate(std::size_t bytes) override {
    return allocate_on_host(bytes, true);
  }
  result<shared_bytes> allocate_staging(std::size_t bytes) override {
    return allocate_on_host(bytes, false);
  }

  status fetch(void* to, const void* from, std::size_t bytes) override {
    return copy(to, from, bytes);
  }

  status copy(void* to, const void* from, std::size_t bytes) override {
    if (bytes > 0) {
      std::memcpy(to, from, bytes);
    }
    return {};
  }

  status put(rows cached, std::span<const std::int32_t> slots, rows staged) override {
    return cache::masked_put(Executor(), cached, slots, staged);
  }
  status select(rows staged, rows cached, std::span<const std::int32_t> slots) override {
    return cache::masked_select(Executor(), staged, cached, slots);
  }
};

template <class Executor>
result<std::shared_ptr<row_mover>> make_mover(const Executor& /*exec*/) {
  return std::shared_ptr<row_mover>(std::make_shared<host_mover<Executor>>());
}

ROWPOOL_API result<std::shared_ptr<row_mover>> make_mover(const cuda::executor& exec);

}  // namespace rowpool::detail
