#pragma once

// The few calls through which ranks reach each other. <rowpool/dist/mpi.hpp> and
// <rowpool/dist/nccl.hpp> have them for the caller's communicator.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <rowpool/core/status.hpp>

namespace rowpool::dist {

/// Bytes for another rank, or room for just those that it sends. Never empty.
struct message {
  int peer = 0;
  std::byte* data = nullptr;
  std::int64_t bytes = 0;
};

/// One rank's part in an all-to-all, with at most one message to and from each peer.
struct exchange {
  std::vector<message> sends{};
  std::vector<message> receives{};
  bool on_device = false;  ///< Whether the bytes are in CUDA memory. No work on them is pending.
};

/// An exchange under way, which borrows its memory and its transport. Destroying it waits.
class ROWPOOL_API transfer {
 public:
  transfer() = default;
  transfer(const transfer&) = delete;
  transfer& operator=(const transfer&) = delete;
  virtual ~transfer() = default;

  /// Returns once the received bytes may be read and the sent ones changed. May be repeated.
  virtual status wait() = 0;
};

/// One rank's connection to the others, for one thread at a time. Ranks start their exchanges in
/// the same order, and messages between two ranks are matched in that order.
class ROWPOOL_API transport {
 public:
  transport() = default;
  transport(const transport&) = delete;
  transport& operator=(const transport&) = delete;
  virtual ~transport() = default;

  /// This rank's number, from 0.
  [[nodiscard]] virtual int rank() const = 0;

  /// The number of ranks.
  [[nodiscard]] virtual int ranks() const = 0;

  /// Whether it takes CUDA memory as well as the host's. If not, callers stage through pinned
  /// memory.
  [[nodiscard]] virtual bool reaches_device() const = 0;

  /// Whether an exchange that failed is still running on the device. Freeing CUDA memory would wait
  /// for it, so sharded tables that are destroyed meanwhile keep theirs.
  [[nodiscard]] virtual bool is_stuck() const { return false; }

  /// Starts an exchange, and does not wait for it. Its memory must outlive the transfer.
  virtual result<std::unique_ptr<transfer>> start(const exchange& messages) = 0;
};

}  // namespace rowpool::dist
