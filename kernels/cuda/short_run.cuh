#pragma once

// The fast path of the general kernel, for the commonest run: sums or means of short bags, into
// aligned floats.
//
// 1. The whole warp resolves the indices of all its bags into shared memory, so it waits for them
//    once.
// 2. Each group sums one bag at a time, with a lane for each load of a row, and stores the result
//    from registers to the output.
//
// The bits are those of `reduce_chunk`.

#include <cstddef>
#include <cstdint>

#include <rowpool/kernels/cuda/detail/reduce.cuh>

#include "whole_bag.cuh"

namespace rowpool::detail::gpu {

/// The most bags that a warp takes at once. Every group reads a bag in each round, so this must be
/// a multiple of any number of groups.
inline constexpr int run_bags = 16;
static_assert(run_bags % (warp_lanes / min_group_lanes) == 0);

/// A warp's run. With padding in each bag, sm_89 would have shared memory for a block fewer.
struct bag_run {
  std::int64_t begins[run_bags];
  std::byte* outs[run_bags];
  std::int32_t sizes[run_bags];  ///< Negative unless a group can take the bag by itself.
  bag_outcome outcomes[run_bags];
  std::int32_t count;
  std::int32_t current;  ///< The bag that the whole warp is working on.
};

/// Resolves the `count` indices from `begin` on into the tile's `run_rows`.
template <class Formats>
ROWPOOL_DEVICE void resolve_run(const bag_reader& reader, std::int64_t begin, int count) {
  constexpr int at_once = 3;
  static_assert(short_run_rows % (at_once * warp_lanes) == 0);
  const lane_group warp;
#pragma unroll 1
  for (int done = 0; done < count; done += at_once * warp_lanes) {
    lane_indices<at_once> own(warp, reader.source, begin + done, count - done);
    const auto place = [&](int r) -> resolved_row& {
      return reader.tile.run_rows[done + warp.lane + r * warp_lanes];
    };
    if (!own.all_direct(reader.feature)) {
      own.check<Formats>(reader.tile, reader.feature, reader.policy);
#pragma unroll
      for (int r = 0; r < at_once; ++r) {
        place(r) = no_row(lookup_kind::pooled);
      }
    }
    own.store<Formats>(reader.feature, 0, place);
  }
  __syncwarp();
}

template <class Reader>
ROWPOOL_DEVICE void sum_short_bags(const bag_reader& reader, const bag_run& run,
                                   const row_layout& out) {
  const device_feature& feature = reader.feature;
#pragma unroll 1
  for (int slice = lane_group(feature.lanes).lane; slice * Reader::values < feature.width;
       slice += warp_lanes) {
#pragma unroll 1
    for (int number = lane_group(feature.lanes).number(); number < run.count;
         number += feature.groups) {
      const resolved_row* rows =
          reader.tile.run_rows + static_cast<int>(run.begins[number] - run.begins[0]);
      accumulator<Reader, false, loop_size::unrolled> sum;
      sum.clear();
      sum.add(rows, run.sizes[number], slice, 0, Reader::decoder_for(feature, 0));
      sum.add_biases();
      if (feature.pooling == pooling::mean) {
        const float factor = mean_factor(run.sizes[number]);
#pragma unroll
        for (float& column : sum.columns.at) {
          column *= factor;
        }
      }
      float_formats::with_encoder(prevent_hoisting(out.format), [&](auto traits) ROWPOOL_INLINED {
        store_pack<decltype(traits)::format>(sum.columns, {}, {}, run.outs[number], slice);
      });
    }
    if constexpr (Reader::values == lane_values) {
      break;
    }
  }
}

/// Pools a run whose `rows` indices follow each other.
template <class Formats>
ROWPOOL_DEVICE void pool_short_run(const bag_reader& reader, const bag_run& run, int rows,
                                   const row_layout& out) {
  resolve_run<Formats>(reader, run.begins[0], rows);
  Formats::with_reader(reader.feature.reader, [&](auto chosen) ROWPOOL_INLINED {
    if constexpr (!decltype(chosen)::bytewise && !has_blocks(decltype(chosen)::format)) {
      sum_short_bags<decltype(chosen)>(reader, run, out);
    }
  });
}

}  // namespace rowpool::detail::gpu
