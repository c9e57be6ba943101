#pragma once

// A feature as kernels read it, with the choice of how lanes cover its rows. Plain C++.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/formats/table_view.hpp>
#include <rowpool/kernels/cuda/detail/tuning.hpp>
#include <rowpool/lookup/detail/feature_rules.hpp>
#include <rowpool/lookup/detail/row_patch.hpp>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::detail::gpu {

/// How a row's scale and bias can be loaded: there are none; together; each whole; byte by byte.
enum class scale_access : std::int32_t { none, together, apart, bytes };

/// Names the compiled loop for a format and a load.
ROWPOOL_HOST_DEVICE constexpr int reader_number(row_format format, int load_bytes) {
  const int load = load_bytes == 16 ? 3 : load_bytes / 4;
  const row_format compiled =
      listed_formats::visit(format, format, [](auto traits) { return decltype(traits)::format; });
  return 4 * static_cast<int>(compiled) + load;
}

/// Divides multiples of a number by it, with a shift and a multiplication.
struct exact_divisor {
  std::uint64_t inverse = 0;  ///< Of its odd part, modulo 2^64.
  int shift = 0;

  /// Dividing by 0 gives 0.
  static exact_divisor of(std::int64_t number) {
    if (number == 0) {
      return {};
    }
    const int zeros = std::countr_zero(static_cast<std::uint64_t>(number));
    const auto odd = static_cast<std::uint64_t>(number >> zeros);
    // Each of Newton's steps doubles the bits that are right, from three.
    std::uint64_t found = odd;
    for (int step = 0; step < 5; ++step) {
      found *= 2 - odd * found;
    }
    return {found, zeros};
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t divide(std::int64_t multiple) const {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(multiple >> shift) * inverse);
  }
};

/// What the hot loops read comes first, in groups that one load fetches.
struct alignas(16) device_feature {
  const std::byte* codes;  ///< Row 0's codes.
  std::int64_t row_stride;

  std::int64_t direct_ids;  ///< An index below this is its own row, unless it is padding.
  std::int64_t padding;     ///< `pruned` if the feature has none.

  std::int32_t reader;
  rowpool::pooling pooling;
  bool weighted;
  bool normalized;
  bool has_padding;
  scale_access scales;
  std::int32_t width;

  std::int32_t lanes;       ///< The lanes that share a row: a power of two.
  std::int32_t load_bytes;  ///< 16, 8 or 4; or 1, for a word that is put together from bytes.
  std::int32_t values;      ///< The values in one load.
  std::int32_t bits;        ///< See `column_bits`.

  std::int32_t groups;  ///< The groups of `lanes` in a warp.
  bool in_whole_loads;  ///< Whether a row divides into aligned loads.
  bool plain_sum;       ///< Whether a result is a sum, or that over the bag's length.
  bool may_skip;        ///< Whether some indices may not count in a mean.
  id_transform transform;
  const std::byte* first_scale;  ///< Row 0's, as is the next, if rows have them.
  const std::byte* first_bias;
  std::int64_t scale_stride;
  std::int64_t column;
  std::int64_t int8_column;
  const float* position_weights;
  std::int64_t positions;  ///< How many of those there are, or 0.
  fp8_format fp8;
  table_view table;
  row_patch patch{};
  exact_divisor by_row_stride;
  const std::byte* cut_word;  ///< The aligned 16 bytes in which the last row's codes end.

  [[nodiscard]] ROWPOOL_HOST_DEVICE id_rules rules() const {
    return {padding, has_padding, transform};
  }

  /// Returns `use(table, rules)`. A `Lean` kernel gets no code for remappings or transforms.
  template <bool Lean, class Use>
  [[nodiscard]] ROWPOOL_HOST_DEVICE auto with_id_rules(const Use& use) const {
    table_view unmapped;
    unmapped.rows = table.rows;
    return Lean ? use(unmapped, id_rules{padding, true}) : use(table, rules());
  }
};

/// The widest load, up to 16 bytes, of which all these addresses and sizes are multiples.
template <class... Bytes>
ROWPOOL_HOST_DEVICE int common_alignment(Bytes... bytes) {
  const std::uint64_t all = (std::uint64_t{16} | ... | static_cast<std::uint64_t>(bytes));
  return static_cast<int>(all & (~all + 1));
}

ROWPOOL_HOST_DEVICE inline std::uintptr_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

inline std::int64_t scale_stride_of(const table_view& table) {
  return table.layout.scales == scale_placement::separate ? table.scale_stride : table.row_stride;
}

/// Where there is no bias, the scale is loaded in its place and not used.
inline const std::byte* first_bias_of(const table_view& table) {
  return has_biases(table.layout.format) ? table.bias(0) : table.scale(0);
}

inline scale_access scale_access_of(const table_view& table) {
  if (!has_row_scales(table.layout.format) || table.rows == 0) {
    return scale_access::none;
  }
  const std::int64_t bytes = scale_bytes(table.layout);
  const int alignment = common_alignment(address_of(table.scale(0)), scale_stride_of(table));
  if (first_bias_of(table) == table.scale(0) + bytes && alignment >= 2 * bytes) {
    return scale_access::together;
  }
  return common_alignment(alignment, address_of(first_bias_of(table))) >= bytes
             ? scale_access::apart
             : scale_access::bytes;
}

/// `table` and `description` have passed their checks. No load reaches outside a row's codes.
inline device_feature prepare_feature(const table_view& table, const feature& description,
                                      std::int64_t int8_column = 0) {
  const row_format format = table.layout.format;
  const std::byte* codes = table.rows > 0 ? table.codes(0) : nullptr;
  const std::byte* end =
      table.rows > 0 ? table.codes(table.rows - 1) + code_bytes(format, table.width) : nullptr;
  const int alignment = has_blocks(format) ? 16
                                           : common_alignment(address_of(codes), table.row_stride,
                                                              code_bytes(format, table.width));
  const int load_bytes = alignment < 4 ? 1 : std::min(alignment, widest_load(format));
  const int values = std::max(load_bytes, 4) * 8 / column_bits(format);
  const auto loads =
      static_cast<std::uint32_t>(clamp(ceil_div(table.width, values), min_group_lanes, warp_lanes));
  const auto lanes = static_cast<std::int32_t>(std::bit_ceil(loads));
  const scale_access scales = scale_access_of(table);
  const bool is_scaled = has_scales(format) && table.rows > 0;
  const id_rules rules = id_rules::of(description);
  const bool plain_sum = description.pooling == pooling::sum ||
                         (description.pooling == pooling::mean && !may_skip(table, rules) &&
                          description.weighting != weighting::normalize);
  return {.codes = codes,
          .row_stride = table.row_stride,
          .direct_ids = rules.direct_ids(table),
          .padding = rules.padding,
          .reader = reader_number(format, load_bytes),
          .pooling = description.pooling,
          .weighted = description.weighting != weighting::ignore,
          .normalized = description.weighting == weighting::normalize,
          .has_padding = rules.has_padding,
          .scales = scales,
          .width = static_cast<std::int32_t>(table.width),
          .lanes = lanes,
          .load_bytes = load_bytes,
          .values = values,
          .bits = column_bits(format),
          .groups = warp_lanes / lanes,
          .in_whole_loads = load_bytes >= 4 && table.width % values == 0,
          .plain_sum = plain_sum && description.position_weights.empty(),
          .may_skip = may_skip(table, rules),
          .transform = rules.transform,
          .first_scale = is_scaled ? table.scale(0) : nullptr,
          .first_bias = is_scaled ? first_bias_of(table) : nullptr,
          .scale_stride = scale_stride_of(table),
          .column = description.column.value_or(0),
          .int8_column = int8_column,
          .position_weights = description.position_weights.data(),
          .positions = std::ssize(description.position_weights),
          .fp8 = fp8_format_of(table.layout),
          .table = table,
          .by_row_stride = exact_divisor::of(table.row_stride),
          .cut_word = end - address_of(end) % 16};
}

/// Attaches a live plan's patch, and turns off the fast paths, which know nothing of patches.
inline device_feature with_patch(device_feature feature, const row_patch& patch) {
  if (patch.entries != nullptr) {
    feature.patch = patch;
    feature.direct_ids = 0;
    if (feature.scales != scale_access::none &&
        feature.table.layout.scales == scale_placement::separate) {
      feature.scales = scale_access::bytes;
    }
  }
  return feature;
}

}  // namespace rowpool::detail::gpu
