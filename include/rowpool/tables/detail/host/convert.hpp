#pragma once

// A change of row format on the host: the lookup's kernels decode, and its encoders encode.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include <rowpool/core/detail/tasks.hpp>
#include <rowpool/tables/detail/convert_job.hpp>
#include <rowpool/tables/detail/host/encode.hpp>
#include <rowpool/tables/detail/host/panel.hpp>

namespace rowpool::detail::host {

/// Converts one task's rows.
class converter {
 public:
  converter(const kernel_set& kernels, const table_view& from, const mutable_table_view& to,
            encode_mode mode, const clip_rule& clipping = {})
      : kernels_(kernels), from_(from), to_(to), mode_(mode), clipping_(clipping) {}

  /// Returns the first row that the destination's format refuses, or the number of rows.
  std::int64_t run() {
    if (same_encoding(from_.layout, to_.layout)) {
      copy();
      return from_.rows;
    }
    if (is_float_matrix(from_) && clipping_.action != clip_action::saturate) {
      return encode({reinterpret_cast<const float*>(from_.data), from_.row_stride / float_bytes,
                     from_.rows, from_.width},
                    0);
    }
    return from_.width > panel_columns ? convert_wide_rows() : convert_rows();
  }

  /// An encoder that has seen the whole of a row.
  wide_row_encoder measure(std::int64_t row) {
    wide_row_encoder encoder;
    for (std::int64_t column = 0; column < from_.width;
         column += panel_width(from_.width, column)) {
      encoder.measure(kernels_, decode_panel(row, column), column);
    }
    return encoder;
  }

 private:
  static constexpr std::int64_t float_bytes = sizeof(float);
  static constexpr std::int32_t batch_rows = 128;

  static bool is_float_matrix(const table_view& table) {
    return table.layout.format == row_format::fp32 && is_aligned(table.data, float_bytes) &&
           table.row_stride % float_bytes == 0;
  }

  /// Whether a row has a value that must be refused, and that the encoders would let pass.
  [[nodiscard]] bool clips(const float* values, std::int64_t width) const {
    if (clipping_.action != clip_action::refuse) {
      return false;
    }
    const value_limit limit = clipping_.limit;
    value_range range{};
    kernels_.range({values, 0, 1, width}, &range);
    return range.finite
               ? limit.clips(range.low) || limit.clips(range.high)
               : std::any_of(values, values + width, [&](float each) { return limit.clips(each); });
  }

  /// Returns the first row that is refused, or the number of rows.
  [[nodiscard]] std::int64_t encode(const float_rows& rows, std::int64_t first_row) const {
    if (clipping_.action != clip_action::refuse) {
      return encode_rows(kernels_, rows, to_, first_row, mode_);
    }
    // A few at a time, so that they are still in the cache when they are encoded.
    const std::int64_t batch = ceil_div(staging_floats, rows.width);
    for (std::int64_t first = 0; first < rows.count; first += batch) {
      const float_rows some{rows.row(first), rows.stride, std::min(batch, rows.count - first),
                            rows.width};
      for (std::int64_t r = 0; r < some.count; ++r) {
        if (clips(some.row(r), some.width)) {
          return first + r;
        }
      }
      encode_rows(kernels_, some, to_, first_row + first, mode_);
    }
    return rows.count;
  }

  void copy() const {
    const auto codes = static_cast<std::size_t>(code_bytes(from_.layout.format, from_.width));
    const std::size_t scales = to_size(scale_bytes(from_.layout, from_.width));
    const std::size_t bias = to_size(bias_bytes(from_.layout));
    for (std::int64_t r = 0; r < from_.rows; ++r) {
      std::memcpy(to_.codes(r), from_.codes(r), codes);
      if (scales > 0) {
        std::memcpy(to_.scale(r), from_.scale(r), scales);
      }
      if (bias > 0) {
        std::memcpy(to_.bias(r), from_.bias(r), bias);
      }
    }
  }

  void decode(const panel& columns, std::int64_t first, std::int32_t count, float* out,
              std::int64_t out_stride) {
    const bool separate = keeps_scales(from_.layout, scale_placement::separate);
    const std::int32_t lookahead = lookahead_for(row_bytes(from_.layout, columns.width()),
                                                 bits_per_value(from_.layout.format));
    for (std::int32_t i = 0; i < count + lookahead; ++i) {
      rows_.data()[i] = address_of(from_.row(std::min(first + i, from_.rows - 1)));
    }
    for (std::int32_t i = 0; separate && i < count; ++i) {
      scales_.data()[i] = address_of(from_.scale(first + i));
    }
    columns.run({.indices = as_indices(rows_.data(), count),
                 .ends = one_row_each(count),
                 .out = reinterpret_cast<std::byte*>(out),
                 .out_stride = out_stride * float_bytes,
                 .scales = separate ? scales_.data() : nullptr,
                 .prefetch_end = count,
                 .ahead = lookahead});
    // Only staged rows are saturated, and those follow each other.
    if (clipping_.action == clip_action::saturate) {
      std::transform(out, out + count * columns.width(), out,
                     [limit = clipping_.limit](float each) { return limit.saturate(each); });
    }
  }

  std::int64_t convert_rows() {
    const panel columns(kernels_, from_, reduction::single);
    const bool direct = is_float_matrix(to_);
    const std::int32_t batch =
        direct ? batch_rows
               : std::min(batch_rows, staging_floats / static_cast<std::int32_t>(columns.width()));
    for (std::int64_t first = 0; first < from_.rows; first += batch) {
      const auto count =
          static_cast<std::int32_t>(std::min<std::int64_t>(batch, from_.rows - first));
      if (direct) {
        decode(columns, first, count, reinterpret_cast<float*>(to_.row(first)),
               to_.row_stride / float_bytes);
        continue;
      }
      decode(columns, first, count, staging_.data(), from_.width);
      const float_rows rows{staging_.data(), from_.width, count, from_.width};
      if (const std::int64_t accepted = encode(rows, first); accepted < count) {
        return first + accepted;
      }
    }
    return from_.rows;
  }

  float_rows decode_panel(std::int64_t row, std::int64_t first_column) {
    const panel columns(kernels_, from_, reduction::single, first_column,
                        panel_width(from_.width, first_column));
    decode(columns, row, 1, staging_.data(), 0);
    return {staging_.data(), 0, 1, columns.width()};
  }

  std::int64_t convert_wide_rows() {
    const bool measures = wide_row_encoder::needs_range(to_.layout);
    for (std::int64_t r = 0; r < from_.rows; ++r) {
      const wide_row_encoder encoder = measures ? measure(r) : wide_row_encoder{};
      for (std::int64_t column = 0; column < from_.width;
           column += panel_width(from_.width, column)) {
        const float_rows values = decode_panel(r, column);
        if (clips(values.data, values.width) ||
            !encoder.encode(kernels_, values, to_, r, column, mode_)) {
          return r;
        }
      }
    }
    return from_.rows;
  }

  const kernel_set& kernels_;
  table_view from_;
  mutable_table_view to_;
  encode_mode mode_;
  clip_rule clipping_;
  std::array<address, batch_rows + max_lookahead> rows_;
  std::array<address, batch_rows> scales_;
  alignas(cache_line) std::array<float, staging_floats> staging_;
};

/// Returns the first refused row, or the number of rows.
inline std::int64_t convert_in_tasks(const convert_job& job, const kernel_set& kernels,
                                     cpu::scheduler* threads, encode_mode mode) {
  const std::int64_t rows = job.from.rows;
  const std::int64_t row_work = row_bytes(job.from.layout, job.from.width) +
                                row_bytes(job.to.layout, job.to.width) + item_overhead;
  const int tasks = task_count(static_cast<double>(rows) * static_cast<double>(row_work),
                               concurrency_of(threads));
  const std::int64_t share = ceil_div(rows, tasks);
  std::array<std::int64_t, max_tasks> refused;
  run_tasks(threads, tasks, [&](int task) {
    const std::int64_t first = std::min(rows, task * share);
    const std::int64_t count = std::min(share, rows - first);
    const std::int64_t accepted = converter(kernels, job.from.slice(first, count),
                                            job.to.slice(first, count), mode, job.clipping())
                                      .run();
    refused.data()[task] = accepted < count ? first + accepted : rows;
  });
  return *std::min_element(refused.begin(), refused.begin() + tasks);
}

ROWPOOL_COLD inline fault_record refusal(const convert_job& job, const kernel_set& kernels,
                                         std::int64_t row) {
  converter reader(kernels, job.from, job.to, encode_mode::check);
  return refused_row(row, reader.measure(row).range().finite, job.to.layout);
}

inline status convert(const convert_job& job, const kernel_set& kernels, cpu::scheduler* threads) {
  const std::int64_t rows = job.from.rows;
  std::int64_t refused = rows;
  if (job.all_or_nothing && job.may_refuse()) {
    refused = convert_in_tasks(job, kernels, threads, encode_mode::check);
  }
  if (refused == rows) {
    refused = convert_in_tasks(job, kernels, threads, encode_mode::write);
  }
  const fault_record found = refused == rows ? fault_record{} : refusal(job, kernels, refused);
  if (job.first_fault != nullptr) {
    *job.first_fault = found;
  }
  return found.to_status();
}

}  // namespace rowpool::detail::host
