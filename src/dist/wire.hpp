#pragma once

// The buffers of results, or of their gradients, and the all-to-all between them.

#include <vector>

#include <rowpool/detail/dist/machine.hpp>

#include "src/dist/buffer.hpp"
#include "src/dist/inbound.hpp"
#include "src/dist/outbound.hpp"

namespace rowpool::dist::detail {

class wire {
 public:
  wire(row_format format, peers& others, machine& device, row_mover& mover)
      : format_(format), peers_(others), device_(device), mover_(mover) {}

  status reserve(const inbound& served, const outbound& asked);

  /// The merged output of this rank's lookups, with the blocks of all ranks.
  [[nodiscard]] wire_values served() const;

  /// Where the FP32 blocks that each rank has for this one's own request start.
  [[nodiscard]] std::vector<float*> asked() const;

  /// Queues the change between those and the wire's format.
  status widen() const { return convert(false); }
  status narrow() const { return convert(true); }

  /// Copies what is to be sent to where the transport reaches it. The executor must be idle.
  status stage_results() const { return stage(served_, true); }
  status stage_gradients() const { return stage(asked_, true); }

  /// Each follows its staging, and returns the bytes that it sent.
  result<std::int64_t> return_results() { return move(served_, asked_); }
  result<std::int64_t> send_gradients() { return move(asked_, served_); }

 private:
  /// A segment for each rank.
  struct side {
    buffer memory;
    std::vector<std::int64_t> starts;  ///< In values, with one past the last.
  };

  [[nodiscard]] bool is_narrow() const { return format_ != row_format::fp32; }
  [[nodiscard]] bool is_staged() const { return mover_.is_device() && !peers_.reach_device(); }
  [[nodiscard]] std::span<std::byte> segment(const side& of, int rank, bool on_host) const;
  status convert(bool narrows) const;
  status stage(const side& of, bool to_host) const;
  result<std::int64_t> move(const side& from, const side& to);

  row_format format_;
  peers& peers_;
  machine& device_;
  row_mover& mover_;
  side served_;
  side asked_;
  buffer widened_;
};

}  // namespace rowpool::dist::detail
