#pragma once

// Moves a warp's run of rows without pooling, for sequence lookups and conversions. Each lane
// resolves one row into shared memory, and the warp then takes one of three paths:
//
// - `copy`: the encoding stays the same. Groups copy words as wide as the alignment allows.
// - `convert_narrow`: each group decodes a few rows into shared memory and encodes them from there.
// - `convert_wide`: rows have more than `panel_columns`. The whole warp takes one row, in panels.

#include <cstddef>
#include <cstdint>

#include <rowpool/tables/detail/convert_job.hpp>

#include "row_writer.cuh"

namespace rowpool::detail::gpu {

/// Moves a run of up to a warp's rows. Lane i gives the stored row, or `pruned`, that becomes row i
/// of the run, and `target(i, layout)` says where that is.
template <class Formats, class Target>
class row_gatherer {
 public:
  ROWPOOL_DEVICE row_gatherer(warp_tile& tile, const device_feature& feature,
                              const row_layout& layout, int count, const Target& target)
      : tile_(tile), feature_(feature), layout_(layout), count_(count), target_(target) {}

  /// Copies rows whose encoding stays the same. A pruned one is all zero bytes.
  ROWPOOL_DEVICE void copy(std::int64_t row, std::int64_t target_stride) const {
    resolve(row);
    const std::int64_t bytes = code_bytes(layout_.format, feature_.width);
    const int alignment = common_alignment(address_of(feature_.codes), feature_.row_stride, bytes,
                                           address_of(target_(0, layout_).codes), target_stride);
    if (alignment == 16) {
      copy_codes<uint4>(bytes);
    } else if (alignment == 8) {
      copy_codes<uint2>(bytes);
    } else if (alignment == 4) {
      copy_codes<std::uint32_t>(bytes);
    } else {
      copy_codes<std::uint8_t>(bytes);
    }
    if (has_scales(layout_.format) && !has_biases(layout_.format) && warp_lane() < count_) {
      const std::byte* codes = codes_of(warp_lane());
      const std::byte* from = codes != nullptr && is_below(row, feature_.table.rows)
                                  ? feature_.first_scale + row * feature_.scale_stride
                                  : scales_beside(feature_, codes, bytes);
      std::byte* to = target_(warp_lane(), layout_).scale;
#pragma unroll 1
      for (std::int64_t i = scale_bytes(layout_, feature_.width); i-- > 0;) {
        to[i] = codes != nullptr ? from[i] : std::byte{0};
      }
    } else if (has_biases(layout_.format) && warp_lane() < count_) {
      const row_target to = target_(warp_lane(), layout_);
      const loaded_scales loaded =
          row != pruned ? loaded_scales::of<false>(feature_, row) : loaded_scales{};
      if (layout_.scale_type == scale_type::fp16) {
        store(to.scale, static_cast<std::uint16_t>(loaded.scale));
        store(to.bias, static_cast<std::uint16_t>(loaded.scale >> 16));
      } else {
        store(to.scale, loaded.scale);
        store(to.bias, loaded.bias);
      }
    }
    __syncwarp();
  }

  /// Decodes the rows and encodes them in the target's layout. Lane i returns row i's outcome.
  ROWPOOL_DEVICE write_outcome convert(std::int64_t row, bool check_only,
                                       const clip_rule& clipping = {}) const {
    tile_.rows[warp_lane()].factors = factors_of_row(feature_, row);
    resolve(row);
    return feature_.width > panel_columns ? convert_wide(check_only, clipping)
                                          : convert_narrow(check_only, clipping);
  }

 private:
  static constexpr int in_flight = 4;

  ROWPOOL_DEVICE void resolve(std::int64_t row) const {
    tile_.rows[warp_lane()].codes =
        row != pruned ? feature_.codes + row * feature_.row_stride : nullptr;
    __syncwarp();
  }

  /// The codes of row `number` of the run, or null if it is pruned or beyond the run.
  [[nodiscard]] ROWPOOL_DEVICE const std::byte* codes_of(int number) const {
    return number < count_ ? tile_.rows[number].codes : nullptr;
  }

  template <class Word>
  ROWPOOL_DEVICE void copy_codes(std::int64_t bytes) const {
    const std::int64_t words = bytes / std::int64_t{sizeof(Word)};
    const lane_group group(
        1 << (32 - __clz(static_cast<int>(min(words, std::int64_t{warp_lanes})) - 1)));
#pragma unroll 1
    for (int first = group.number(); first < count_; first += in_flight * group.count()) {
#pragma unroll 1
      for (std::int64_t word = group.lane; word < words; word += group.size) {
        Word loaded[in_flight] = {};
#pragma unroll
        for (int r = 0; r < in_flight; ++r) {
          if (const std::byte* from = codes_of(first + r * group.count())) {
            loaded[r] = __ldg(reinterpret_cast<const Word*>(from) + word);
          }
        }
#pragma unroll
        for (int r = 0; r < in_flight; ++r) {
          if (const int number = first + r * group.count(); number < count_) {
            reinterpret_cast<Word*>(target_(number, layout_).codes)[word] = loaded[r];
          }
        }
      }
    }
  }

  /// The base-2 logarithm, rounded up, of the loads that a lane needs for `columns` of one row.
  [[nodiscard]] ROWPOOL_DEVICE int log2_loads(int columns) const {
    return 32 - __clz((columns - 1) / warp_lanes >> log2_of(feature_.values));
  }

  /// Each group stages a panel of `rows` rows, one after the other, from row `first` on and a
  /// warp's groups apart.
  ROWPOOL_DEVICE void decode(const lane_group& group, int first, int rows, int first_column,
                             int columns) const {
    const column_panel panel = panel_of(feature_, group.size, first_column, columns);
    const int shift = log2_loads(columns);
    Formats::with_reader(feature_.reader, [&](auto reader) ROWPOOL_INLINED {
      using Reader = decltype(reader);
      constexpr int loads = clamp(lane_values / Reader::values, 1, in_flight);
      const auto codec = Reader::decoder_for(feature_, first_column + group.lane * Reader::values);
#pragma unroll 1
      for (int first_load = 0; first_load < rows << shift; first_load += loads) {
        const auto row_of = [&](int i) {
          return first + ((first_load + i) >> shift) * group.count();
        };
        typename Reader::slice loaded[loads] = {};
#pragma unroll
        for (int i = 0; i < loads; ++i) {
          const int lane_load = (first_load + i) & ((1 << shift) - 1);
          const int byte = (lane_load * warp_lanes + group.lane) * Reader::bytes;
          const std::byte* from = first_load + i < rows << shift ? codes_of(row_of(i)) : nullptr;
          if (from != nullptr && byte < panel.bytes) {
            loaded[i] = Reader::load(from + panel.first_byte + byte, panel.bytes - byte);
          }
        }
#pragma unroll
        for (int i = 0; i < loads; ++i) {
          const auto values = gpu::decode<Reader>(
              Reader::open(loaded[i], tile_.rows[row_of(i) % warp_lanes].factors, codec), codec);
          pack_at<Reader::values>(tile_.staged_by(group) +
                                  ((first_load + i) * group.size + group.lane) * Reader::values) =
              values;
        }
      }
    });
    __syncwarp();
  }

  /// Saturates a group's staged values, or returns whether one must be refused.
  ROWPOOL_DEVICE static bool clip(const lane_group& group, float* staged, int columns,
                                  const clip_rule& rule) {
    if (rule.action == clip_action::none) {
      return false;
    }
    bool clips = false;
#pragma unroll 1
    for (int column = group.lane; column < columns; column += group.size) {
      clips = clips || rule.limit.clips(staged[column]);
      staged[column] = rule.limit.saturate(staged[column]);
    }
    __syncwarp();
    return group.ballot(clips) != 0 && rule.action == clip_action::refuse;
  }

  /// A group stages as many rows as it has room for, so that their loads overlap.
  ROWPOOL_DEVICE write_outcome convert_narrow(bool check_only, const clip_rule& clipping) const {
    const lane_group group(feature_.lanes);
    const row_writer<all_formats> writer{group, layout_, check_only};
    const int values = feature_.values << log2_loads(feature_.width);
    const int rows = min(in_flight, lane_values >> log2_of(values));
    write_outcome own = write_outcome::written;
#pragma unroll 1
    for (int first = 0, staged = 0; first < count_;
         first += group.count(), staged = (staged + 1) & (rows - 1)) {
      const int number = first + group.number();
      if (staged == 0) {
        decode(group, number, rows, 0, feature_.width);
      }
      float* own_values = tile_.staged_by(group) + staged * group.size * values;
      const int columns = number < count_ ? feature_.width : 0;
      const bool clips = clip(group, own_values, columns, clipping);
      write_outcome outcome = writer.write_staged(
          own_values, columns, [&](const row_layout& layout) { return target_(number, layout); });
      outcome = clips ? write_outcome::overflows : outcome;
      const int row_outcome =
          __shfl_sync(all_lanes, static_cast<int>(outcome), (warp_lane() - first) * group.size);
      own = warp_lane() >= first ? static_cast<write_outcome>(row_outcome) : own;
    }
    return warp_lane() < count_ ? own : write_outcome::written;
  }

  ROWPOOL_DEVICE write_outcome convert_wide(bool check_only, const clip_rule& clipping) const {
    write_outcome own = write_outcome::written;
#pragma unroll 1
    for (int number = 0; number < count_; ++number) {
      bool clips = false;
      const write_outcome outcome = write_in_panels<all_formats>(
          tile_, layout_, feature_.width, panel_columns,
          [&](const row_layout& layout) { return target_(number, layout); },
          [&](int first, int columns) ROWPOOL_INLINED {
            decode(lane_group(), number, 1, first, columns);
            clips = clip(lane_group(), tile_.staged, columns, clipping) || clips;
          },
          check_only);
      own = warp_lane() != number ? own : clips ? write_outcome::overflows : outcome;
    }
    return own;
  }

  warp_tile& tile_;
  const device_feature& feature_;
  const row_layout& layout_;
  int count_;
  const Target& target_;
};

}  // namespace rowpool::detail::gpu
