#pragma once

// Turns indices into a tile of rows in shared memory: for each, its address, scale and bias.
//
// Each index is loaded by one lane. If a vote shows that all are valid and need no remapping, they
// are used as they are. Otherwise each lane checks and remaps its own, and the tile closes up over
// those that read no row.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/row_reader.cuh>
#include <rowpool/lookup/detail/bag_source.hpp>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::detail::gpu {

/// The stored row of an index, its stand-in, or `pruned`.
template <class Formats>
ROWPOOL_DEVICE std::int64_t checked_row(warp_tile& tile, const device_feature& feature,
                                        std::int64_t index, bounds_policy policy) {
  const resolved_index found = feature.with_id_rules<Formats::is_lean>(
      [&](const table_view& table, const id_rules& rules)
          ROWPOOL_INLINED { return resolve_index(table, rules, index, policy); });
  if (found.fault != fault_kind::none) {
    tile.note_fault();
  }
  if (!Formats::is_lean && feature.patch.entries != nullptr && found.row != pruned) {
    const row_patch::entry& patched = feature.patch.find(found.row * feature.row_stride);
    return patched.offset != row_patch::vacant ? patched.stand_in : found.row;
  }
  return found.row;
}

/// `Count` indices of one lane, a group apart. Each step loads for all of them before it waits.
template <int Count>
struct lane_indices {
  std::int64_t rows[Count];  ///< Indices at first.
  float weights[Count];
  bool present[Count];

  /// The group's `count` indices from `begin` on.
  ROWPOOL_DEVICE lane_indices(const lane_group& group, const bag_source& source, std::int64_t begin,
                              int count) {
#pragma unroll
    for (int r = 0; r < Count; ++r) {
      present[r] = group.lane + r * group.size < count;
      rows[r] = pruned;
      weights[r] = 1;
    }
    const auto load_all = [&](const auto* from, const auto& keep) {
      from += begin + group.lane;
#pragma unroll
      for (int r = 0; r < Count; ++r) {
        if (present[r]) {
          keep(r, from[r * group.size]);
        }
      }
    };
    const auto keep_index = [&](int r, auto element) {
      rows[r] = source.indices.value_of(element);
    };
    if (source.indices.element_bytes() == 4) {
      load_all(static_cast<const std::int32_t*>(source.indices.data()), keep_index);
    } else {
      load_all(static_cast<const std::int64_t*>(source.indices.data()), keep_index);
    }
    if (source.weights != nullptr) {
      load_all(source.weights, [&](int r, float weight) { weights[r] = weight; });
    }
  }

  /// `first` is the position in its bag of the group's first index.
  ROWPOOL_DEVICE void weigh_by_position(warp_tile& tile, const lane_group& group,
                                        const device_feature& feature, std::int64_t first) {
#pragma unroll
    for (int r = 0; r < Count; ++r) {
      const std::int64_t position = first + group.lane + r * group.size;
      weights[r] =
          present[r] && position < feature.positions ? feature.position_weights[position] : 0;
      if (present[r] && position >= feature.positions) {
        tile.note_fault();
      }
    }
  }

  /// Whether, in the whole warp, every index is valid and is its own row.
  [[nodiscard]] ROWPOOL_DEVICE bool all_direct(const device_feature& feature) const {
    bool plain = true;
#pragma unroll
    for (int r = 0; r < Count; ++r) {
      plain &= !present[r] | (is_below(rows[r], feature.direct_ids) & (rows[r] != feature.padding));
    }
    return __all_sync(all_lanes, plain);
  }

  /// Checks and remaps the indices. One that reads no row is no longer present.
  template <class Formats>
  ROWPOOL_DEVICE void check(warp_tile& tile, const device_feature& feature, bounds_policy policy) {
#pragma unroll
    for (int r = 0; r < Count; ++r) {
      rows[r] = present[r] ? checked_row<Formats>(tile, feature, rows[r], policy) : pruned;
      present[r] = rows[r] != pruned;
    }
  }

  /// Writes each row that is present to `place(r)`.
  template <class Formats, class Place>
  ROWPOOL_DEVICE void store(const device_feature& feature, std::int64_t first_byte,
                            const Place& place) const {
    row_factors factors[Count];
#pragma unroll
    for (int r = 0; r < Count; ++r) {
      factors[r] = {weights[r], 0};
    }
    if (Formats::may_have_scales && feature.scales != scale_access::none) {
      loaded_scales loaded[Count] = {};
#pragma unroll
      for (int r = 0; r < Count; ++r) {
        if (present[r]) {
          loaded[r] = loaded_scales::of<Formats::is_lean>(feature, rows[r]);
        }
      }
#pragma unroll
      for (int r = 0; r < Count; ++r) {
        factors[r] = loaded[r].times(feature, weights[r]);
      }
    }
    const std::byte* codes = feature.codes + first_byte;
    const std::int64_t stride = feature.row_stride;
#pragma unroll
    for (int r = 0; r < Count; ++r) {
      if (present[r]) {
        place(r) = resolved_row{codes + rows[r] * stride, factors[r]};
      }
    }
  }
};

/// Each group resolves its own `count` indices from `begin` on, at most `lane_rows` a lane. Those
/// that read no row are left out, so that the loops over the tile test nothing. Returns how many
/// remain. `bag_begin()` is where their bag starts.
template <class Formats, class Begin>
ROWPOOL_DEVICE int resolve_tile(warp_tile& tile, const lane_group& group,
                                const device_feature& feature, const bag_source& source,
                                std::int64_t begin, int count, const bounds_policy& policy,
                                std::int64_t first_byte, const Begin& bag_begin) {
  lane_indices<lane_rows> own(group, source, begin, count);
  if (!Formats::is_lean && feature.positions > 0) {
    own.weigh_by_position(tile, group, feature, begin - bag_begin());
  }
  int places[lane_rows];
#pragma unroll
  for (int r = 0; r < lane_rows; ++r) {
    places[r] = group.lane + r * group.size;
  }
  if (!own.all_direct(feature)) {
    own.check<Formats>(tile, feature, policy);
    count = 0;
#pragma unroll
    for (int r = 0; r < lane_rows; ++r) {
      const unsigned votes = group.ballot(own.present[r]);
      places[r] = count + __popc(votes & ((1U << group.lane) - 1));
      count += __popc(votes);
    }
  }
  own.store<Formats>(feature, first_byte,
                     [&](int r) -> resolved_row& { return tile.rows_of(group)[places[r]]; });
  __syncwarp();
  return count;
}

}  // namespace rowpool::detail::gpu
