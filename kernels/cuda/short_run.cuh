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

/// One bag of a warp's run.
struct run_bag {
  std::int64_t begin;
  std::byte* out;
  std::int32_t size;  ///< Negative unless a group can take the bag by itself.
  bag_outcome outcome;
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
ROWPOOL_DEVICE void sum_short_bags(const bag_reader& reader, const run_bag* bags, const int& count,
                                   const row_layout& out) {
  const device_feature& feature = reader.feature;
#pragma unroll 1
  for (int slice = lane_group(feature.lanes).lane; slice * Reader::values < feature.width;
       slice += warp_lanes) {
#pragma unroll 1
    for (int number = lane_group(feature.lanes).number(); number < count;
         number += feature.groups) {
      const run_bag* bag = bags + number;
      const resolved_row* rows = reader.tile.run_rows + static_cast<int>(bag->begin - bags->begin);
      accumulator<Reader, false, loop_size::unrolled> sum;
      sum.clear();
      sum.add(rows, bag->size, slice, 0, Reader::decoder_for(feature, 0));
      sum.add_biases();
      if (feature.pooling == pooling::mean) {
        const float factor = mean_factor(bag->size);
#pragma unroll
        for (float& column : sum.columns.at) {
          column *= factor;
        }
      }
      float_formats::with_encoder(prevent_hoisting(out.format), [&](auto traits) ROWPOOL_INLINED {
        store_pack<decltype(traits)::format>(sum.columns, {}, {}, bag->out, slice);
      });
    }
    if constexpr (Reader::values == lane_values) {
      break;
    }
  }
}

/// Pools `count` bags whose `rows` indices follow each other.
template <class Formats>
ROWPOOL_DEVICE void pool_short_run(const bag_reader& reader, const run_bag* bags, const int& count,
                                   int rows, const row_layout& out) {
  resolve_run<Formats>(reader, bags->begin, rows);
  Formats::with_reader(reader.feature.reader, [&](auto chosen) ROWPOOL_INLINED {
    if constexpr (!decltype(chosen)::bytewise && !has_blocks(decltype(chosen)::format)) {
      sum_short_bags<decltype(chosen)>(reader, bags, count, out);
    }
  });
}

}  // namespace rowpool::detail::gpu
