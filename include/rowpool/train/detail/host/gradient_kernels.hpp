#pragma once

// The inner loops of a backward pass, which rowpool::cpu compiles for each instruction set, and
// their portable forms. Each takes one row at a time, front to back. All have the same bits on
// every instruction set.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/backend/detail/one_thread.hpp>
#include <rowpool/core/detail/prefetch.hpp>
#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>
#include <rowpool/train/detail/row_steps.hpp>

namespace rowpool::detail::host {

/// The columns that share a word of `grouped::winners`.
inline constexpr std::int32_t word_columns = 32;

/// Each column's bit in its word. Loops vectorize with this where they would not with a shift.
inline constexpr auto column_bits = [] {
  std::array<std::uint32_t, word_columns> bits{};
  for (std::size_t column = 0; column < bits.size(); ++column) {
    bits[column] = 1U << column;
  }
  return bits;
}();

/// Prefetches every cache line that `bytes` from `first` on touch.
ROWPOOL_ALWAYS_INLINE void prefetch_range(address first, std::size_t bytes) {
  prefetch_lines(first - first % cache_line, bytes + first % cache_line);
}

inline constexpr std::int32_t most_rows_to_prefetch = 32;

/// How far a kernel's prefetches run ahead of it.
inline std::int32_t rows_to_prefetch(std::int64_t row_bytes) {
  return static_cast<std::int32_t>(
      std::clamp<std::int64_t>(8192 / row_bytes, 2, most_rows_to_prefetch));
}

/// The rows of a max's bag, which vie for its columns.
struct contest {
  const train::key* keys;                ///< By position,
  const train::occurrence* occurrences;  ///< as are these.
  std::int32_t begin;
  std::int32_t end;
  std::int32_t positions;  ///< Of the whole request.
  std::int32_t lookahead;
  train::key first_key;
  train::key rows;
  address first_row;  ///< At the panel's first column, as is
  address row_stride;
  std::uint32_t* leads;  ///< this, of position 0.
  std::int64_t lead_stride;
  std::int32_t columns;

  /// False for padding, a pruned index, and a row of another table.
  [[nodiscard]] bool has_row(std::int32_t position) const {
    return keys[position] - first_key < rows;
  }
  [[nodiscard]] address row(std::int32_t position) const {
    return first_row + (keys[position] - first_key) * row_stride;
  }
  [[nodiscard]] std::uint32_t* leads_of(std::int32_t position) const {
    return leads + position * lead_stride;
  }

  /// Runs on into the next bags, as long as they read the same table.
  ROWPOOL_ALWAYS_INLINE void prefetch_ahead(std::int32_t position, std::size_t bytes) const {
    if (position + lookahead < positions && has_row(position + lookahead)) {
      prefetch_range(row(position + lookahead), bytes);
    }
  }
};

/// Writes the bits of the columns in which each row takes the lead from those before it: with a
/// greater value, or with the first NaN. `best` starts as minus infinity.
using lead_kernel = void(const contest&, float* best);

/// Parts of the output's gradient, in the order of the rows that they are added to.
struct gradient_terms {
  const address* gradients;  ///< Goes on for `most_rows_to_prefetch` entries past the last term's.
  const std::uint32_t* const* winners;  ///< Null where every column takes part.
  const float* coefficients;
  const std::int64_t* ends;  ///< By row. Each has a term.
  std::int32_t count;
  std::int64_t width;
  float limit;  ///< 0 for none.
};

/// Adds each term, as `contribution::masked` has it, to its row of `sums`.
using sum_kernel = void(const gradient_terms&, float* sums);

/// `train::narrow_row`, for `count` rows of a table whose copies follow each other.
using narrow_kernel = void(const train::backward_call&, const train::table_entry&,
                           const std::int64_t* rows, std::int32_t count, float* copies);

struct float_kernels {
  lead_kernel* find_leads;
  sum_kernel* add_terms;
  narrow_kernel* narrow;  ///< Does nothing to FP32.
};

struct gradient_kernels {
  std::string_view name;  ///< That of the lookup's kernels for the same instruction set.
  float_kernels fp32;
  float_kernels fp16;
  float_kernels bf16;

  /// Null for any other format, which only a frozen table has.
  [[nodiscard]] const float_kernels* of(row_format format) const {
    return format == row_format::fp32   ? &fp32
           : format == row_format::fp16 ? &fp16
           : format == row_format::bf16 ? &bf16
                                        : nullptr;
  }
};

template <row_format Format>
void portable_find_leads(const contest& given, float* best) {
  const contest bag = given;
  for (std::int32_t position = bag.begin; position < bag.end; ++position) {
    bag.prefetch_ahead(position, to_size(code_bytes(Format, bag.columns)));
    const float coefficient = bag.occurrences[position].coefficient;
    for (std::int32_t first = 0; first < bag.columns && bag.has_row(position);
         first += word_columns) {
      const std::byte* values = bytes_at(bag.row(position)) + code_bytes(Format, first);
      const std::int32_t count = std::min(word_columns, bag.columns - first);
      std::uint32_t bits = 0;
      for (std::int32_t c = 0; c < count; ++c) {
        const float value = coefficient * format_traits<Format>::decode(values, c, {});
        const float so_far = best[first + c];
        // A mask, since a branch here would be unpredictable.
        const std::uint32_t leads = train::takes_lead(value, so_far) ? ~0U : 0U;
        best[first + c] = from_bits((to_bits(value) & leads) | (to_bits(so_far) & ~leads));
        bits |= column_bits.data()[c] & leads;
      }
      bag.leads_of(position)[first / word_columns] = bits;
    }
  }
}

template <row_format Format>
void portable_add_terms(const gradient_terms& given, float* sums) {
  const gradient_terms terms = given;
  const std::int64_t bytes = code_bytes(Format, terms.width);
  const address* ahead = terms.gradients + rows_to_prefetch(bytes);
  for (std::int32_t i = 0, row = 0; i < terms.count; ++i) {
    prefetch_range(ahead[i], std::min(to_size(bytes), max_prefetch_bytes));
    const float coefficient = terms.coefficients[i];
    const std::uint32_t* winners = terms.winners[i];
    for (std::int64_t first = 0; first < terms.width; first += word_columns) {
      const std::byte* values = bytes_at(terms.gradients[i]) + code_bytes(Format, first);
      const std::int64_t count = std::min<std::int64_t>(word_columns, terms.width - first);
      const std::uint32_t bits = winners != nullptr ? winners[first / word_columns] : ~0U;
      for (std::int64_t c = 0; c < count; ++c) {
        const float value =
            train::clipped(format_traits<Format>::decode(values, c, {}), terms.limit);
        const std::uint32_t wins = (bits & column_bits.data()[c]) != 0 ? ~0U : 0U;
        sums[row * terms.width + first + c] += coefficient * from_bits(to_bits(value) & wins);
      }
    }
    row += i + 1 == terms.ends[row] ? 1 : 0;
  }
}

/// Compilers vectorize this for whichever instruction set inlines it.
template <row_format Format>
void portable_narrow(const train::backward_call& call, const train::table_entry& given,
                     const std::int64_t* rows, std::int32_t count, float* copies) {
  if constexpr (Format != row_format::fp32) {
    const train::table_entry table = given;
    const train::rounding how = call.rounding;
    const std::int64_t step = call.all.progress->now.count;
    for (std::int32_t i = 0; i < count; ++i) {
      train::narrow_row<Format>(one_thread(), table, rows[i], copies + i * table.weights.width, how,
                                step);
    }
  }
}

template <row_format Format>
inline constexpr float_kernels portable_float_kernels{
    portable_find_leads<Format>, portable_add_terms<Format>, portable_narrow<Format>};

inline constexpr gradient_kernels portable_gradient_kernels{
    "portable", portable_float_kernels<row_format::fp32>, portable_float_kernels<row_format::fp16>,
    portable_float_kernels<row_format::bf16>};

}  // namespace rowpool::detail::host
