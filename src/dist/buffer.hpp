#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/workspace_allocator.hpp>
#include <rowpool/storage/detail/mover.hpp>
#include <rowpool/train/optimizers.hpp>

#include "src/dist/topology.hpp"

namespace rowpool::dist::detail {

using storage::detail::mover;

/// Copies the caller's step, after any work on the executor's stream that may be writing it.
inline status read_step(mover& moves, const training_step& given, training_step& copy) {
  ROWPOOL_TRY(moves.check_not_capturing("a call of sharded tables"));
  ROWPOOL_TRY(moves.await("step", &given));
  copy = given;
  return {};
}

/// Memory that only grows, on the host, on the executor's device, or on both. On the CPU the two
/// are one. What is on the host is pinned, so a device can read it too.
class buffer {
 public:
  enum class on : std::uint8_t { host, device, both };

  /// What it held is lost if it has to grow.
  status reserve(std::int64_t bytes, on where, mover& moves) {
    if (bytes <= capacity_) {
      return {};
    }
    *this = {};
    const std::int64_t capacity = round_up(bytes + std::min(bytes / 4, most_spare_bytes), 4096);
    if (where != on::host || !moves.is_device()) {
      const result<shared_bytes> made = moves.allocate(to_size(capacity));
      ROWPOOL_TRY(made.status());
      device_ = *made;
    }
    if (where != on::device || !moves.is_device()) {
      const result<shared_bytes> made =
          moves.is_device() ? moves.allocate_staging(to_size(capacity)) : device_;
      ROWPOOL_TRY(made.status());
      host_ = *made;
    }
    capacity_ = capacity;
    return {};
  }

  /// Calls `divide(workspace_allocator&)` to measure, and again to hand out the host's memory.
  template <class Divide>
  status lay_out(on where, mover& moves, const Divide& divide) {
    workspace_allocator parts;
    divide(parts);
    ROWPOOL_TRY(reserve(parts.bytes(), where, moves));
    used_ = parts.bytes();
    parts = workspace_allocator({host(), to_size(used_)});
    divide(parts);
    return {};
  }

  /// Copies all that was laid out to the device.
  status upload(mover& moves) const {
    return moves.is_device() ? moves.copy(device(), host(), to_size(used_)) : status{};
  }

  [[nodiscard]] std::byte* host() const { return host_.get(); }
  [[nodiscard]] std::byte* device() const { return device_.get(); }

  /// Where the device has what the host has at `place`.
  template <class T>
  [[nodiscard]] T* on_device(T* place) const {
    return place == nullptr ? nullptr
                            : reinterpret_cast<T*>(
                                  device() + (reinterpret_cast<const std::byte*>(place) - host()));
  }

 private:
  static constexpr std::int64_t most_spare_bytes = std::int64_t{64} << 20;

  shared_bytes host_;
  shared_bytes device_;
  std::int64_t capacity_ = -1;
  std::int64_t used_ = 0;
};

}  // namespace rowpool::dist::detail
