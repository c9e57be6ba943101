#pragma once

// A rank's own request: the messages that it becomes, and where the results that come back belong.

#include <span>
#include <vector>

#include <rowpool/dist/detail/output_blocks.hpp>
#include <rowpool/storage/detail/staged_request.hpp>

#include "src/dist/buffer.hpp"
#include "src/dist/id_message.hpp"
#include "src/dist/routed_feature.hpp"

namespace rowpool::dist::detail {

/// Where one rank's blocks of each precision start, as FP32 values.
using block_starts = std::array<float*, 2>;

class outgoing_request {
 public:
  outgoing_request(const topology& all, mover& moves) : all_(all), mover_(moves) {}

  status route(const request& input, std::int64_t samples, const lookup_options& options);

  [[nodiscard]] const id_message& message_to(int rank) const { return at(messages_, rank); }

  /// The values of the blocks of one precision that a rank returns.
  [[nodiscard]] std::int64_t values_from(precision kind, int rank) const;

  /// Checks the output, or its gradient.
  [[nodiscard]] status check(const tensor_view<float, 2>& matrix) const;

  /// Tells a pass how its matrix is made of each rank's values, which start at `starts[rank]`. Its
  /// blocks last until the next call.
  status add_blocks(copy_output_blocks& pass, std::span<const block_starts> starts);

 private:
  /// A block whose arrays are still the host's.
  struct draft {
    output_block shape;
    std::int64_t rows;
  };

  [[nodiscard]] routed_feature::share share_of(const piece& each) const {
    return at(features_, each.feature).share_of(each.part);
  }
  [[nodiscard]] std::int64_t rows_of(const piece& each) const {
    return all_.whole.sequence ? std::ssize(share_of(each).ids) : samples_;
  }

  status pack();
  void write(const id_message& to, std::span<const piece> pieces) const;
  void draft_blocks(int feature, std::int64_t first_part, std::vector<draft>& drafts) const;

  const topology& all_;
  mover& mover_;
  std::int64_t samples_ = 0;
  storage::detail::staged_request staged_;
  std::vector<routed_feature> features_;
  std::vector<std::int64_t> first_rows_;  ///< Of each feature, in a sequence's output.
  std::vector<id_message> messages_;
  buffer packed_;
  buffer blocks_;
};

}  // namespace rowpool::dist::detail
