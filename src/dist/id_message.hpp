#pragma once

// The ids that one rank sends another for one batch.

#include "src/dist/peers.hpp"

namespace rowpool::dist::detail {

/// The arrays go piece by piece. A sequence has no lengths: each of its ids is a bag by itself.
struct id_message {
  /// `shape` is what the sender tells: its samples, the ids, and whether they have weights.
  id_message(const topology& all, int receiver, const peer_values& shape)
      : samples(shape[0]),
        ids(shape[1]),
        weighted(shape[2] != 0),
        pieces_(std::ssize(at(all.pieces, receiver))),
        lengths_(all.whole.sequence ? 0 : pieces_ * samples),
        id_bytes_(all.id_bytes) {}

  [[nodiscard]] peer_values shape() const { return {samples, ids, weighted ? 1 : 0}; }
  [[nodiscard]] std::int64_t size() const {
    return samples == 0 ? 0 : 8 * pieces_ + ids * (id_bytes_ + (weighted ? 4 : 0)) + 4 * lengths_;
  }
  [[nodiscard]] std::span<std::byte> bytes() const { return {data, to_size(size())}; }

  /// The ids of each piece. With no samples there are no arrays.
  [[nodiscard]] std::int64_t* counts() const { return reinterpret_cast<std::int64_t*>(data); }
  [[nodiscard]] std::byte* first_id() const { return data + 8 * pieces_; }
  [[nodiscard]] std::int32_t* lengths() const {
    return reinterpret_cast<std::int32_t*>(first_id() + ids * id_bytes_);
  }
  [[nodiscard]] float* weights() const { return reinterpret_cast<float*>(lengths() + lengths_); }

  std::int64_t samples;
  std::int64_t ids;
  bool weighted;
  std::byte* data = nullptr;

 private:
  std::int64_t pieces_;
  std::int64_t lengths_;
  std::int64_t id_bytes_;
};

}  // namespace rowpool::dist::detail
