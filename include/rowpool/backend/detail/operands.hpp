#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace rowpool::detail {

/// The arguments that a fault can name: those that delimit, those that index, and
/// others.
enum class operand : std::uint8_t {
  offsets,
  lengths,
  in_offsets,
  out_offsets,
  left_offsets,
  right_offsets,
  excluded_offsets,
  batch_offsets,
  permute,
  slots,
  inverse,
  indices,
  values,
  out,
  gradient,
  block_sizes,
  total_blocks,
  bounds,
  batch_sizes,
  hash_size_cumsum,
  hash_size_offsets,
  pooled,
};

inline constexpr std::array<std::string_view, 22> operand_names = {"offsets",
                                                                   "lengths",
                                                                   "in_offsets",
                                                                   "out_offsets",
                                                                   "left_offsets",
                                                                   "right_offsets",
                                                                   "excluded.offsets",
                                                                   "batch_offsets",
                                                                   "permute",
                                                                   "slots",
                                                                   "inverse",
                                                                   "indices",
                                                                   "values",
                                                                   "out",
                                                                   "gradient",
                                                                   "block_sizes",
                                                                   "total_blocks",
                                                                   "bounds",
                                                                   "batch_sizes",
                                                                   "hash_size_cumsum",
                                                                   "hash_size_offsets",
                                                                   "pooled"};

}  // namespace rowpool::detail
