#pragma once

// The ids that all ranks have sent to this one, as variable batches that share one output.

#include <optional>
#include <vector>

#include <rowpool/lookup/vbe.hpp>

#include "src/dist/buffer.hpp"
#include "src/dist/id_message.hpp"
#include "src/dist/local_tables.hpp"

namespace rowpool::dist::detail {

class incoming_request {
 public:
  incoming_request(const topology& all, const local_tables& own, mover& moves)
      : all_(all), own_(own), mover_(moves) {}

  /// Makes room for what the peers have just announced. This rank's own message stays where it is.
  status expect(const peers& senders, const id_message& own);
  [[nodiscard]] const id_message& message_from(int rank) const { return at(messages_, rank); }

  /// Once they have arrived: regroups them from rank, piece to piece, rank.
  status arrange();

  /// In the executor's memory, or for the tiers in the host's.
  [[nodiscard]] const bags& request_for(placement where) const { return requests_[where]; }
  [[nodiscard]] vbe_part part_for(placement where) const { return parts_[where]; }

  /// The values of a rank's blocks of one precision. They are consecutive: first the narrowed ones
  /// of each rank, then the full ones of each rank.
  [[nodiscard]] std::int64_t values_for(precision kind, int rank) const {
    return at(values_[kind], rank);
  }

 private:
  /// The ids from one rank for one piece.
  struct run {
    std::int64_t first;
    std::int64_t ids;
    std::int64_t bags;
  };

  struct arrays {
    std::int64_t ids = 0;
    std::int64_t bags = 0;
    std::byte* first_id = nullptr;
    std::int64_t* offsets = nullptr;
    float* weights = nullptr;
  };

  [[nodiscard]] const run& run_of(std::int64_t piece, std::int64_t rank) const {
    return at(runs_, rank * std::ssize(at(all_.pieces, rank_)) + piece);
  }

  void find_runs();
  void fill(placement where, const arrays& to) const;
  [[nodiscard]] bags view_of(placement where, const arrays& filled) const;
  result<std::vector<std::int64_t>> place_blocks();
  status lay_out_output(std::span<std::int64_t> storage);

  const topology& all_;
  const local_tables& own_;
  mover& mover_;
  int rank_ = 0;
  std::vector<id_message> messages_;
  std::vector<run> runs_;
  std::array<std::vector<std::int64_t>, 2> values_;
  std::array<bags, 2> requests_;
  std::array<vbe_part, 2> parts_;
  buffer received_;
  buffer arranged_;
};

}  // namespace rowpool::dist::detail
