#pragma once

// The kernels that write a sort key for each index of a training step, before the sort.
//
// - `begin_grouping` clears all that the others may leave unwritten, with a thread for each entry.
// - `group_request` takes a lookup's request. Each warp has some bags of one feature (runs.cuh).
//   A lane locates each of 32 bags, and then takes every 32nd of their indices.
// - `group_sparse` takes rows that the caller lists, with a thread for each.

#include <climits>
#include <cstdint>

#include <rowpool/kernels/cuda/detail/warp_team.cuh>
#include <rowpool/train/detail/bag_steps.hpp>
#include <rowpool/train/detail/row_steps.hpp>

#include "faults.cuh"
#include "runs.cuh"

namespace rowpool::detail::gpu {

template <int = 0>
__global__ void begin_grouping(const train::grouped all, fault_sink faults, int counts) {
  const std::int64_t first = grid_warp() * warp_lanes + warp_lane();
  const std::int64_t step = grid_warps() * warp_lanes;
  if (first == 0) {
    *faults.first = {};
    const bool dense = all.kind == train::gradient_kind::dense;
    *all.progress = {false, dense ? static_cast<std::int64_t>(all.trained_keys) : 0, 0, {}, false};
  }
#pragma unroll 1
  for (std::int64_t i = first; i < counts; i += step) {
    faults.counts[i] = 0;
  }
#pragma unroll 1
  for (std::int64_t i = first; i < all.positions; i += step) {
    all.set_key(i, train::ignored_key);
  }
#pragma unroll 1
  for (std::int64_t i = first; i < all.bag_count; i += step) {
    all.bags[i] = {};
  }
}

/// One lane tells the backward pass not to proceed.
ROWPOOL_DEVICE void refuse_step(const train::grouped& all) {
  if (warp_lane() == 0) {
    all.progress->refused = true;
  }
}

/// Groups a warp's bags.
template <bool Pooled>
class bag_grouper {
 public:
  ROWPOOL_DEVICE bag_grouper(const device_lookup& call, const train::grouped& all,
                             const warp_context& context)
      : call_(call),
        all_(all),
        context_(context),
        share_(context.share),
        how_(all.features[context.number]),
        key_of_(how_, all.tables[how_.table], call.faults.policy) {}

  /// Takes `count` bags. Returns false after one that fails the grouping.
  ROWPOOL_DEVICE bool group(std::int64_t first, int count) const {
    const auto own_bag = [&] { return first + min(warp_lane(), count - 1); };
    const std::int64_t bag = own_bag();
    const bag_range range = share_.bag(bag);
    const unsigned bad =
        __ballot_sync(all_lanes, range.clamped || (Pooled && share_.base + bag >= all_.bag_count));
    const int good = min(__clz(__brev(bad)), count);
    if (good > 0 && group_indices(first, good, range, list_bags(good, bag, range)) &&
        resolve_keys(good, range)) {
      report_indices(first, good, range);
    }
    if (bad != 0) {
      const int f = context_.number;
      record_warp_fault(call_.faults.first,
                        warp_lane() != good ? fault_record{}
                        : range.clamped
                            ? share_.source.fault(f, own_bag(), range.begin)
                            : fault_record{fault_kind::layout_exceeds_request, f, 0, 0,
                                           share_.base + share_.source.bags, all_.bag_count});
      refuse_step(all_);
    }
    return bad == 0;
  }

 private:
  ROWPOOL_DEVICE static bag_range of_lane(const bag_range& own, int lane) {
    return {__shfl_sync(all_lanes, own.begin, lane), __shfl_sync(all_lanes, own.end, lane), false};
  }

  /// Returns the factor of this lane's bag.
  ROWPOOL_DEVICE float list_bags(int count, std::int64_t bag, const bag_range& range) const {
    float factor = 1;
    if (!Pooled) {
      return factor;
    }
    if (train::factor_needs_scan(how_, share_.source)) {
#pragma unroll 1
      for (int lane = 0; lane < count; ++lane) {
        const train::feature_entry& how = all_.features[prevent_hoisting(context_.number)];
        const float found = train::factor_of(warp_team(), how, all_.tables[how.table],
                                             share_.source, of_lane(range, lane));
        factor = lane == warp_lane() ? found : factor;
      }
    } else if (how_.pooling == pooling::mean) {
      factor = mean_factor(static_cast<double>(range.size()));
    }
    if (warp_lane() < count) {
      all_.bags[share_.base + bag] = {call_.result_of(share_, context_.feature, bag),
                                      static_cast<std::int32_t>(share_.first_index + range.begin),
                                      static_cast<std::int32_t>(share_.first_index + range.end),
                                      context_.number, factor};
    }
    return factor;
  }

  /// Returns whether any index is not its own row, and so has the wrong key. Positions have 32 bits
  /// in a training step.
  ROWPOOL_DEVICE bool group_indices(std::int64_t bag, int count, const bag_range& range,
                                    float factor) const {
    const bag_source& source = share_.source;
    const auto first_bag = static_cast<int>(share_.base + bag);
    bool is_indirect = false;
    const auto put = [&](int i, std::int64_t index, int lane, float its_factor) ROWPOOL_INLINED {
      const int position = static_cast<int>(share_.first_index) + i;
      const float weight = Pooled && source.weights != nullptr ? source.weights[i] : 1;
      all_.set_key(position, key_of_.direct_key(index));
      is_indirect |= !key_of_.is_direct(index);
      if constexpr (Pooled) {
        all_.occurrences[position] = {first_bag + lane, weight * its_factor};
      }
    };
    const int own_begin = warp_lane() < count ? static_cast<int>(range.begin) : INT_MAX;
    if (__all_sync(all_lanes, range.size() <= 1)) {
      if (own_begin < range.end) {
        put(own_begin, source.indices[own_begin], warp_lane(), factor);
      }
      return __any_sync(all_lanes, is_indirect);
    }
    const int end = __shfl_sync(all_lanes, static_cast<int>(range.end), count - 1);
    int first = __shfl_sync(all_lanes, own_begin, 0);
    const auto index_from = [&](int from) {
      return source.indices[min(from + warp_lane(), end - 1)];
    };
    std::int64_t next = first < end ? index_from(first) : 0;
#pragma unroll 1
    for (; first < end; first += warp_lanes) {
      const int i = first + warp_lane();
      const std::int64_t index = next;
      if (first + warp_lanes < end) {
        next = index_from(first + warp_lanes);
      }
      int lane = 0;
#pragma unroll
      for (int half = warp_lanes / 2; half > 0; half /= 2) {
        lane += __shfl_sync(all_lanes, own_begin, lane + half) <= i ? half : 0;
      }
      if (const float its_factor = __shfl_sync(all_lanes, factor, lane); i < end) {
        put(i, index, lane, its_factor);
      }
    }
    return __any_sync(all_lanes, is_indirect);
  }

  /// Returns whether any index is bad. What this works out is not worth registers in the loop
  /// above.
  ROWPOOL_DEVICE bool resolve_keys(int count, const bag_range& range) const {
    const int end = __shfl_sync(all_lanes, static_cast<int>(range.end), count - 1);
    const int first = __shfl_sync(all_lanes, static_cast<int>(range.begin), 0);
    __syncwarp();
    bool is_bad = false;
#pragma unroll 1
    for (int i = first + warp_lane(); i < end; i += warp_lanes) {
      const train::feature_entry& how = all_.features[prevent_hoisting(context_.number)];
      std::int64_t faults = 0;
      all_.set_key(static_cast<int>(share_.first_index) + i,
                   train::key_maker(how, all_.tables[how.table], call_.faults.policy)(
                       share_.source.indices[i], faults));
      is_bad |= faults > 0;
    }
    return __any_sync(all_lanes, is_bad);
  }

  ROWPOOL_DEVICE void report_indices(std::int64_t first, int count, const bag_range& own) const {
#pragma unroll 1
    for (int lane = 0; lane < count; ++lane) {
      const bag_range range = of_lane(own, lane);
      report_bad_indices(call_.faults, (&context_)[prevent_hoisting(0)].feature,
                         share_.source.indices, context_.number, first + lane, range.begin,
                         range.end);
    }
    if (call_.faults.policy == bounds_policy::fatal) {
      refuse_step(all_);
    }
  }

  const device_lookup& call_;
  const train::grouped& all_;
  const warp_context& context_;
  const feature_share& share_;
  const train::feature_entry& how_;
  train::key_maker key_of_;
};

/// `is_checked` says that an earlier kernel may have refused the request.
template <bool Pooled>
__global__ void ROWPOOL_HALF_OCCUPANCY group_request(const device_lookup call,
                                                     const train::grouped all, bool is_checked) {
  if (is_checked && has_fatal_fault(call.faults.first)) {
    refuse_step(all);
    if (!Pooled) {
      return;
    }
  }
  auto& context = warp_shared<warp_context>();
  if (!claim_items(call, Pooled ? lookup_kind::pooled : lookup_kind::sequence, true, context)) {
    return;
  }
  const auto end = static_cast<int>(context.end - context.item);
  int done = 0;
  while (done < end && bag_grouper<Pooled>(call, all, (&context)[prevent_hoisting(0)])
                           .group(context.item + done, min(end - done, warp_lanes))) {
    done += warp_lanes;
  }
}

template <int = 0>
__global__ void ROWPOOL_HALF_OCCUPANCY group_sparse(const train::sparse_rows listed,
                                                    const train::grouped all,
                                                    fault_record* record) {
  if (const fault_record found = listed.count_fault(all); found.kind != fault_kind::none) {
    record_warp_fault(grid_warp() == 0 ? record : nullptr, found);
    refuse_step(all);
    return;
  }
  for (std::int64_t first = grid_warp() * warp_lanes; first < all.positions;
       first += grid_warps() * warp_lanes) {
    if (record_warp_fault(record, listed.group(all, first + warp_lane()))) {
      refuse_step(all);
    }
  }
}

}  // namespace rowpool::detail::gpu
