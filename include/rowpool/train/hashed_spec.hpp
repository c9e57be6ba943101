#pragma once

#include <cstdint>
#include <optional>

#include <rowpool/formats/remap.hpp>
#include <rowpool/formats/row_format.hpp>
#include <rowpool/train/admission.hpp>

namespace rowpool {

/// What a `hashed_table` is to be.
struct hashed_spec {
  std::int64_t width = 0;
  row_format format = row_format::fp32;  ///< FP32, FP16 or BF16.
  std::int64_t state_columns = 0;        ///< `Optimizer::state.columns(width)`, or 0.
  rowpool::admission admission{};
  unknown_id unknown = unknown_id::skip;  ///< What an id does until it has a row.
  /// With `unknown_id::default_row`, the id whose row that is. It has one from the start, of zeros.
  std::optional<std::int64_t> default_id{};
  /// A new row has the values of a store's unseen row: uniform within plus or minus
  /// `initial_range`, from the seed, the table's number in its trainer and the id.
  std::uint64_t seed = 0;
  float initial_range = 0.01F;
};

}  // namespace rowpool
