#pragma once

// The buffers of results, or of their gradients, and the all-to-all between them. Kernels read and
// write only FP32 blocks. The narrowed ones are converted on the way, a rank's own too, so that
// results do not depend on where a shard is.

#include <array>
#include <vector>

#include <rowpool/dist/detail/update_rule.hpp>

#include "src/dist/buffer.hpp"
#include "src/dist/incoming_request.hpp"
#include "src/dist/outgoing_request.hpp"

namespace rowpool::dist::detail {

/// Results go from the shards to the ranks whose requests they are, and gradients the other way.
enum class payload : std::uint8_t { results, gradients };

class wire {
 public:
  /// A conversion takes whole rows and then the rest, with a fault record for each.
  static constexpr std::size_t conversions = 2;

  wire(const topology& all, peers& others, const device& on, mover& moves)
      : all_(all), peers_(others), device_(on), mover_(moves) {}

  status reserve(const incoming_request& incoming, const outgoing_request& outgoing);

  /// The merged output of this rank's lookups, with the blocks of all ranks.
  [[nodiscard]] tensor_view<float, 1> incoming_values() const;

  /// The blocks that each rank has for this one's own request.
  [[nodiscard]] std::vector<block_starts> outgoing_blocks() const;

  // The four stages of an exchange, in order.

  /// Queues the change to the wire's format. A value beyond its range is a fault in `overflows`.
  status narrow(payload what, fault_record* overflows) const;
  /// Copies what is to be sent to where the transport reaches it. The executor must be idle.
  status stage(payload what) const;
  /// Returns the bytes that it sent.
  result<std::int64_t> move(payload what);
  /// Queues the change back to FP32.
  status widen(payload what) const;

 private:
  struct side {
    std::array<buffer, 2> memory;  ///< By precision. The FP32 one also has the narrowed blocks.
    /// Of each rank's segment there, in values, with one past the last.
    std::array<std::vector<std::int64_t>, 2> starts;
  };

  [[nodiscard]] const side& sender(payload what) const {
    return what == payload::results ? incoming_ : outgoing_;
  }
  [[nodiscard]] const side& receiver(payload what) const {
    return what == payload::results ? outgoing_ : incoming_;
  }
  [[nodiscard]] bool is_staged() const { return mover_.is_device() && !peers_.reach_device(); }

  /// The segments of the ranks from `first` up to `end`.
  [[nodiscard]] static std::span<std::byte> segments(const side& of, precision kind, int first,
                                                     int end, bool on_host);
  status convert(const side& of, precision to, fault_record* overflows) const;
  status copy_others(const side& of, bool to_host) const;

  const topology& all_;
  peers& peers_;
  const device& device_;
  mover& mover_;
  side incoming_;
  side outgoing_;
};

}  // namespace rowpool::dist::detail
