#pragma once

// What the lean kernels share. Each is compiled for one reader, so all of its registers go to rows.
//
// Grid: as in runs.cuh. A panel of a wide row has a load for each lane. Each group of a warp walks
// through consecutive indices: it resolves some of them into its part of a tile, and then loads
// those rows a batch at a time, whatever bags they belong to.
//
// A row's scale is loaded with its batch. The tiles of all warps have more rows than the L2 cache
// holds, so loading it any sooner would fetch the row from memory twice.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "row_writer.cuh"
#include "runs.cuh"
#include "staged_blocks.cuh"

namespace rowpool::detail::gpu {

/// A `resolved_row` whose factors are known to be 1 and 0.
struct plain_row {
  const std::byte* codes;

  ROWPOOL_DEVICE plain_row& operator=(const resolved_row& row) {
    codes = row.codes;
    return *this;
  }
};

ROWPOOL_DEVICE row_factors factors_of(const plain_row& /*row*/) { return {1, 0}; }
ROWPOOL_DEVICE row_factors factors_of(const resolved_row& row) { return row.factors; }

/// The address `count` steps of fewer than 2^32 bytes on, in one instruction.
ROWPOOL_DEVICE const std::byte* step_from(const void* first, unsigned count, std::int64_t bytes) {
  const std::byte* found;
  asm("mad.wide.u32 %0, %1, %2, %3;"
      : "=l"(found)
      : "r"(count), "r"(static_cast<unsigned>(bytes)), "l"(first));
  return found;
}

/// One group's way through the rows of a feature.
template <class Reader, bool Weighted>
class lean_rows {
 public:
  static constexpr bool is_scaled = has_row_scales(Reader::format);
  static constexpr bool is_staged = has_blocks(Reader::format);
  static constexpr int in_flight = lean_rows_in_flight(Reader::format, Reader::bytes, Weighted);

  /// Sixteen sums leave so few registers that what is cheap to work out again is not kept.
  static constexpr bool is_tight = Reader::values == 16;

  using row = std::conditional_t<Weighted || is_scaled, resolved_row, plain_row>;
  using loader = std::conditional_t<is_staged, staged_blocks<Reader, in_flight>, Reader>;
  using batch = typename loader::slice[in_flight];

  /// The rows that a lane resolves at a time.
  static constexpr int each = is_staged ? 2 : 64 / sizeof(row);
  static_assert(min_group_lanes * each % in_flight == 0);

  /// Each four lanes add 16 bytes between the parts, so that those lie in different banks.
  static constexpr int gap = 16 / sizeof(row);
  struct alignas(16) listed_rows {
    row rows[warp_lanes * each + warp_lanes / min_group_lanes * gap];
  };
  struct staged_rows : listed_rows {
    typename loader::memory blocks;
  };
  struct scaled_rows : listed_rows {
    /// The rows of each batch that have their weight and their id in place of their factors.
    int unscaled;
  };
  using tile = std::conditional_t<is_staged, staged_rows,
                                  std::conditional_t<is_scaled, scaled_rows, listed_rows>>;

  /// Whether the feature's rows reach this block's panel.
  ROWPOOL_DEVICE static bool has_panel(const device_feature& feature) {
    return first_slice() * Reader::values < feature.width;
  }

  ROWPOOL_DEVICE lean_rows(warp_context& context, tile& shared)
      : context_(context),
        shared_(shared),
        group_(context.feature.lanes),
        own_(shared.rows + group_.first * each + group_.first / min_group_lanes * gap),
        slices_(static_cast<unsigned>(context.feature.width) / Reader::values - first_slice()),
        offset_(min(group_.lane, slices_ - 1) * Reader::bytes) {}

  [[nodiscard]] ROWPOOL_DEVICE int capacity() const { return group_.size * each; }

  /// The first and the end of this group's share of `count` items.
  [[nodiscard]] ROWPOOL_DEVICE int2 share_of(int count) const {
    const int lanes_shift = log2_of(group_.size);
    const int most = ((count << lanes_shift) + warp_lanes - 1) >> 5;
    const int first = (group_.first >> lanes_shift) * most;
    return {min(first, count), min(first + most, count)};
  }

  /// The whole warp fills the tile. Each group has the indices from `first` to `end`, counted from
  /// `begin`. Its last one fills any places that are left, so that no load needs a test.
  ROWPOOL_DEVICE void resolve(lookup_kind kind, std::int64_t begin, int first, int end) const {
    const bag_source& source = context_.share.source;
    unsigned places[each];
#pragma unroll
    for (int r = 0; r < each; ++r) {
      places[r] = min(first + group_.lane + r * group_.size, max(end - 1, 0));
    }
    unsigned ids[each];
    const bool direct = source.indices.element_bytes() == 4
                            ? load_ids<std::int32_t>(begin, places, ids)
                            : load_ids<std::int64_t>(begin, places, ids);
    __syncwarp();
    const bool all_direct = __all_sync(all_lanes, direct);
    if constexpr (is_scaled) {
      if (warp_lane() == 0) {
        shared_.unscaled = all_direct ? in_flight : 0;
      }
    }
    if (all_direct) {
      list_direct(begin, places, ids);
    } else {
      // One at a time keeps the code small.
#pragma unroll 1
      for (int done = 0; done < capacity(); done += group_.size) {
        row& place = own_[done + group_.lane];
        place = no_row(kind);
        if (done < end - first) {
          lane_indices<1> one(group_, source, begin + first + done, end - first - done);
          one.template check<one_reader<Reader>>(context_.tile, context_.feature, context_.policy);
          one.template store<one_reader<Reader>>(context_.feature, first_byte(),
                                                 [&](int /*only*/) -> row& { return place; });
        }
      }
    }
    __syncwarp();
  }

  /// This group's rows in the tile.
  [[nodiscard]] ROWPOOL_DEVICE row* listed() const { return own_; }

  [[nodiscard]] ROWPOOL_DEVICE auto decoder() const {
    return Reader::decoder_for(context_.feature, first_slice() * Reader::values + offset_);
  }

  ROWPOOL_DEVICE void load(row* rows, batch& into) const {
    if constexpr (is_staged) {
      loader(shared_.blocks, group_, first_slice(), slices_, offset_ / Reader::bytes)
          .load(
              context_.feature, [&](int r) { return rows[r].codes; }, into);
    } else if constexpr (is_scaled) {
#pragma unroll
      for (int r = 0; r < in_flight; ++r) {
        into[r] = Reader::load(rows[r].codes + offset_, 0);
      }
      load_scales(rows);
    } else {
#pragma unroll
      for (int r = 0; r < in_flight; r += gap) {
        const auto addresses = *reinterpret_cast<const ulonglong2*>(rows + r);
        into[r] = Reader::load(reinterpret_cast<const std::byte*>(addresses.x + offset_), 0);
        if constexpr (gap == 2) {
          into[r + 1] = Reader::load(reinterpret_cast<const std::byte*>(addresses.y + offset_), 0);
        }
      }
    }
  }

  /// Calls `write(opened, to)` for each of a tile's first `count` rows, `stride` apart.
  template <class Write>
  ROWPOOL_DEVICE void write_each(row* rows, int count, std::byte* to, std::int64_t stride,
                                 const typename Reader::decoder& codec, const Write& write) const {
#pragma unroll 1
    for (; count > 0; count -= in_flight, rows += in_flight) {
      batch loaded;
      load(rows, loaded);
#pragma unroll
      for (int r = 0; r < in_flight && r < count; ++r, to += stride) {
        write(loader::open(loaded[r], factors_of(rows[r]), codec), to);
      }
    }
  }

  /// Where this lane stores, in a row that has `bytes` for each load.
  [[nodiscard]] ROWPOOL_DEVICE std::byte* place_in(std::byte* out, unsigned bytes) const {
    // Lanes that never trade may repeat the row's last store, as they do its last load.
    const unsigned slice =
        first_slice() + (Reader::values == 4 ? offset_ / Reader::bytes : group_.lane);
    const bool trades = Reader::values > 4 && bytes > 16 && slice % 2 == 1;
    return out + (slice * bytes - (trades ? bytes - 16 : 0));
  }

  /// The whole group stores a row, each lane from its `place_in` on. A store of 16 bytes is half a
  /// sector, so lanes that have more trade halves with their neighbours.
  template <class Word, int Count>
  ROWPOOL_DEVICE void store(const pack<Word, Count>& own, std::byte* to) const {
    if constexpr (sizeof(own) <= 16) {
      if (Reader::values == 4 || group_.lane < slices_) {
        *reinterpret_cast<pack<Word, Count>*>(to) = own;
      }
    } else {
      const lane_group group = is_tight ? lane_group(context_.feature.lanes) : group_;
      const bool odd = group.lane % 2 == 1;
#pragma unroll
      for (int first = 0; first < Count; first += 8) {
        pack<Word, 4> of_even;
        pack<Word, 4> of_odd;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const Word low = own.at[first + i];
          const Word high = own.at[first + 4 + i];
          const Word traded = group.trade(odd ? low : high, 1);
          of_even.at[i] = odd ? traded : low;
          of_odd.at[i] = odd ? high : traded;
        }
        if ((group.lane & ~1) < slices_) {
          pack_at<4>(reinterpret_cast<Word*>(to) + first) = of_even;
        }
        if ((group.lane | 1) < slices_) {
          pack_at<4>(reinterpret_cast<Word*>(to) + Count + first) = of_odd;
        }
      }
    }
  }

  /// The same, as floats of a format.
  ROWPOOL_DEVICE void store_as(row_format format, const pack<float, Reader::values>& values,
                               std::byte* to) const {
    if (format == row_format::fp32) {
      store(values, to);
    } else if (format == row_format::fp16) {
      store(encode_pack<row_format::fp16>(values, {}, {}), to);
    } else {
      store(encode_pack<row_format::bf16>(values, {}, {}), to);
    }
  }

 private:
  ROWPOOL_DEVICE static int first_slice() {
    return static_cast<int>(is_tight ? prevent_hoisting(panel_number()) : panel_number()) *
           warp_lanes;
  }

  ROWPOOL_DEVICE static unsigned first_byte() {
    if constexpr (is_staged) {
      return static_cast<unsigned>(
          row_piece<typename Reader::traits>(first_slice()).block_offset());
    } else {
      return first_slice() * Reader::bytes;
    }
  }

  /// Returns whether each id is its own row. A lean plan's rows and strides have 32 bits.
  template <class Index>
  ROWPOOL_DEVICE bool load_ids(std::int64_t begin, const unsigned (&places)[each],
                               unsigned (&ids)[each]) const {
    const device_feature& feature = context_.feature;
    const auto* from = static_cast<const Index*>(context_.share.source.indices.data()) + begin;
    std::make_unsigned_t<Index> largest = 0;
#pragma unroll
    for (int r = 0; r < each; ++r) {
      const std::make_unsigned_t<Index> id =
          __ldg(reinterpret_cast<const Index*>(step_from(from, places[r], sizeof(Index))));
      largest = max(largest, id);
      ids[r] = static_cast<unsigned>(id);
    }
    bool direct = is_below(static_cast<Index>(largest), feature.direct_ids);
    if (feature.has_padding) {
#pragma unroll
      for (int r = 0; r < each; ++r) {
        direct &= ids[r] != feature.padding;
      }
    }
    return direct;
  }

  ROWPOOL_DEVICE void list_direct(std::int64_t begin, const unsigned (&places)[each],
                                  const unsigned (&ids)[each]) const {
    const device_feature& feature = context_.feature;
    const float* weights = context_.share.source.weights;
    row_factors factors[each];
#pragma unroll
    for (int r = 0; r < each; ++r) {
      factors[r] = {Weighted && weights != nullptr ? __ldg(weights + begin + places[r]) : 1,
                    is_scaled ? __uint_as_float(ids[r]) : 0};
    }
    const std::byte* codes = feature.codes + first_byte();
    const std::int64_t stride = feature.row_stride;
#pragma unroll
    for (int r = 0; r < each; ++r) {
      own_[group_.lane + r * group_.size] =
          resolved_row{step_from(codes, ids[r], stride), factors[r]};
    }
  }

  /// The whole group gives a batch its factors.
  ROWPOOL_DEVICE void load_scales(row* rows) const {
    const device_feature& feature = context_.feature;
#pragma unroll 1
    for (int r = group_.lane; r < shared_.unscaled; r += group_.size) {
      const auto [weight, id] = rows[r].factors;
      rows[r].factors = loaded_scales::of<true>(feature, __float_as_uint(id))
                            .template times<!Reader::has_bias>(feature, weight);
    }
    __syncwarp(group_.mask());
  }

  warp_context& context_;
  tile& shared_;
  lane_group group_;
  row* own_;
  int slices_;       ///< The loads of a row, from this panel on.
  unsigned offset_;  ///< Of this lane's load. Lanes beyond the row repeat its last.
};

/// A lean kernel's shared memory lies in the warp's tile, which only unusual bags need.
template <class T>
ROWPOOL_DEVICE T& in_tile(warp_context& context) {
  static_assert(sizeof(T) <= sizeof(warp_tile::run_rows));
  return *reinterpret_cast<T*>(context.tile.run_rows);
}

}  // namespace rowpool::detail::gpu
