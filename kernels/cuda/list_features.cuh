#pragma once

// Lists a per-feature or VBE request in the workspace, as a `feature_share` for each feature,
// before the lookup's kernel runs.
//
// Grid: a block of `listing_threads` for each feature.
// 1. In a pooled VBE lookup, the threads write where each rank's block of output goes.
// 2. Thread 0 writes the feature's share.
// 3. If the bags are given by lengths, the block scans those into starts.
//
// The VBE layout is read here, and checked again, since a replayed graph may find new sizes in it.

#include <cstdint>

#include <cub/block/block_scan.cuh>

#include "faults.cuh"

namespace rowpool::detail::gpu {

ROWPOOL_DEVICE index_span span_of(const void* data, std::int64_t size, packed_type type) {
  return type == packed_type::int64   ? index_span(static_cast<const std::int64_t*>(data), size)
         : type == packed_type::int32 ? index_span(static_cast<const std::int32_t*>(data), size)
                                      : index_span(static_cast<const std::uint32_t*>(data), size);
}

/// One thread describes a feature's share. A feature that the buffers cannot hold gets no bags.
ROWPOOL_DEVICE feature_share share_of(const device_listing& call, int feature,
                                      const packed_feature& own) {
  const bool has_layout = call.vbe.valid();
  const std::int64_t first_bag = has_layout ? call.vbe.first_bag(feature) : 0;
  const std::int64_t bags = has_layout ? call.vbe.bags(feature) : own.bags;
  feature_share made{};
  made.first_index = own.place;
  made.base = call.kind == lookup_kind::sequence ? own.place
              : has_layout                       ? first_bag
                                                 : feature * call.batch;

  const std::int64_t needed = call.per_feature ? bags : first_bag + bags;
  const std::int64_t room = call.per_feature ? own.bags : call.all.bags;
  const bag_form form = call.per_feature ? own.form : bag_form::offsets;
  if (bags > 0 && needed > room) {
    const std::int64_t extra = form == bag_form::offsets ? 1 : 0;
    record_fault(call.first_fault,
                 form == bag_form::fixed
                     ? fault_record{fault_kind::layout_exceeds_request, feature, 0, 0,
                                    bags * max(own.length, std::int64_t{1}), own.index_count}
                     : fault_record{fault_kind::layout_exceeds_request, feature, 0, 0,
                                    needed + extra, room + extra});
  } else if (call.per_feature) {
    const bool fixed = form == bag_form::fixed;
    made.source = {
        span_of(own.indices, own.index_count, own.index_type),
        own.weights,
        form,
        fixed ? index_span()
              : span_of(own.bounds, form == bag_form::offsets ? bags + 1 : bags, own.bounds_type),
        fixed ? own.length : 0,
        bags};
    made.starts = call.starts + own.first_start;
  } else if (needed <= room && !call.all.bounds.empty()) {
    made.source = call.all;
    made.source.bounds = call.all.bounds.subspan(first_bag, bags + 1);
    made.source.bags = bags;
  }
  return made;
}

/// Writes where each of a feature's blocks goes. Returns the elements of output that this thread's
/// blocks need.
ROWPOOL_DEVICE std::int64_t list_blocks(const device_listing& call, int feature,
                                        output_block* blocks) {
  const std::int64_t own_width =
      call.features[feature].width + (call.element_bytes == 1 ? int8_output_extra : 0);
  const std::int64_t width = max(own_width, call.vbe.width(feature));
  std::int64_t needed = 0;
  for (std::int64_t rank = threadIdx.x; rank < call.vbe.ranks(); rank += listing_threads) {
    const output_block block = vbe_block(call.vbe, feature, rank, call.out, call.element_bytes);
    blocks[rank] = block;
    needed = max(needed, (block.data - call.out) / call.element_bytes + block.bags * width);
  }
  return needed;
}

/// Writes where each bag starts and where the last ends, clamped as `bag_source` clamps lengths.
ROWPOOL_DEVICE void add_up_lengths(const bag_source& source, std::int64_t* starts) {
  constexpr int each = 4;
  using scan = cub::BlockScan<std::int64_t, listing_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename scan::TempStorage storage;
  const std::int64_t limit = source.indices.size();
  const auto add = [limit](std::int64_t a, std::int64_t b) { return min(a + b, limit); };
  std::int64_t position = 0;
  for (std::int64_t first = 0; first <= source.bags; first += each * listing_threads) {
    const std::int64_t own = first + each * threadIdx.x;
    std::int64_t values[each];
#pragma unroll
    for (int i = 0; i < each; ++i) {
      values[i] = own + i < source.bags ? clamp(source.bounds[own + i], 0, limit) : 0;
    }
    std::int64_t sum = 0;
    scan(storage).ExclusiveScan(values, values, position, add, sum);
    position = add(position, sum);
#pragma unroll
    for (int i = 0; i < each; ++i) {
      if (own + i <= source.bags) {
        starts[own + i] = values[i];
      }
    }
    __syncthreads();
  }
}

template <int Capacity>
__global__ void __launch_bounds__(listing_threads, 2)
    list_features(const device_listing call, int first_feature,
                  const packed_features<Capacity> packed) {
  const int feature = first_feature + static_cast<int>(blockIdx.x);
  feature_share& share = call.shares[feature];
  const bool has_blocks = call.vbe.valid() && call.kind == lookup_kind::pooled;
  output_block* blocks = has_blocks ? call.blocks + feature * call.vbe.ranks() : nullptr;
  const bool overruns =
      __syncthreads_or(has_blocks && list_blocks(call, feature, blocks) > call.out_elements) != 0;
  if (threadIdx.x == 0) {
    share = share_of(call, feature, packed.at[call.per_feature ? blockIdx.x : 0]);
    share.blocks = blocks;
    if (overruns) {
      share.source = {};
      record_fault(call.first_fault, {fault_kind::layout_exceeds_output, feature, 0, 0,
                                      call.vbe.output_size(), call.out_elements});
    }
  }
  __syncthreads();
  if (share.source.form == bag_form::lengths) {
    add_up_lengths(share.source, const_cast<std::int64_t*>(share.starts));
  }
  if (threadIdx.x == 0) {
    share.find_positions();
  }
}

}  // namespace rowpool::detail::gpu
