#pragma once

// The pooled lookup: one kernel, `pool_bags`, for all features, formats and widths.
//
// Grid: one axis of blocks of `block_warps` warps, which work independently. The bags of all
// features are numbered in order, and each warp takes a run of up to `run_bags` of them at a time
// (runs.cuh). It divides into groups of 4 to 32 lanes, with a lane for each load of a row.
//
// One lane locates each bag of the run. The bags then take one of three paths, which all add a
// column's rows in index order, and so give the same bits:
// 1. A short run (short_run.cuh): sums or plain means of up to `short_run_rows` indices in all,
//    into aligned floats. The warp resolves them at once, and each group sums a bag from registers
//    straight to the output.
// 2. `pool_by_groups`: each group reduces one bag of up to `chunk_rows` indices and `panel_columns`
//    columns into shared memory, from where row_writer.cuh encodes it.
// 3. `pool_by_warp`: the whole warp reduces a longer or wider bag in panels, with a chunk for each
//    group. If there is a queue, it leaves a very long bag to the next launch (long_bags.cuh).
//
// The loops only set `has_fault`. `report_first_fault` then scans the run to learn what was wrong.

#include <cstddef>
#include <cstdint>

#include "long_bags.cuh"
#include "short_run.cuh"

namespace rowpool::detail::gpu {

/// A warp's shared memory in `pool_bags`.
struct pooling_context : warp_context {
  run_bag bags[run_bags];
  std::int64_t first_bag;
  std::int32_t count;
  std::int32_t current;  ///< The bag that the whole warp is working on.
};

/// Pools a run of one feature's bags.
template <class Formats>
class run_pooler {
 public:
  ROWPOOL_DEVICE run_pooler(const device_lookup& call, pooling_context& context)
      : call_(call), context_(context), reader_(context.reader()) {}

  ROWPOOL_DEVICE void pool(std::int64_t first_bag, int count) const {
    if (const int rows = locate(first_bag, count); rows >= 0) {
      pool_short_run<Formats>(reader_, context_.bags, context_.count, rows, call_.out.layout);
    } else {
      if (context_.feature.width <= panel_columns) {
        pool_by_groups();
      }
#pragma unroll 1
      for (int number = 0; number < context_.count; number = context_.current + 1) {
        set_for_warp(context_.current, number);
        if (context_.bags[number].size < 0) {
          pool_by_warp();
        }
      }
    }
    __syncwarp();
    if (context_.tile.has_fault) {
      report_first_fault();
    }
  }

 private:
  /// Each lane finds one bag's indices and result. Returns how many indices the run has if it is a
  /// short run, and otherwise -1.
  ROWPOOL_DEVICE int locate(std::int64_t first_bag, int count) const {
    const int lane = warp_lane();
    const device_feature& feature = context_.feature;
    const int element_bytes = prevent_hoisting(call_.out.element_bytes);
    run_bag found{0, nullptr, -1, false, false};
    bool fits_short_run = true;
    if (lane < count) {
      const bag_range range = context_.share.bag(first_bag + lane);
      const bool fits_group = range.size() <= chunk_rows && feature.width <= panel_columns;
      found = {range.begin, call_.result_of(context_.share, feature, first_bag + lane),
               fits_group ? static_cast<int>(range.size()) : -1, false, false};
      fits_short_run = fits_group && !range.clamped &&
                       is_aligned(found.out, min(16, feature.values * element_bytes));
      if (range.clamped) {
        context_.tile.has_fault = true;
      }
    }
    if (lane < run_bags) {
      context_.bags[lane] = found;
    }
    if (lane == 0) {
      context_.first_bag = first_bag;
      context_.count = count;
    }
    __syncwarp();
    if (!__all_sync(all_lanes, fits_short_run) || !feature.takes_short_runs || element_bytes == 1) {
      return -1;
    }
    const run_bag& last = context_.bags[count - 1];
    const int rows = static_cast<int>(last.begin - context_.bags[0].begin) + last.size;
    return rows <= short_run_rows ? rows : -1;
  }

  /// Each group pools one bag at a time, and skips those that need the whole warp.
  ROWPOOL_DEVICE void pool_by_groups() const {
    const device_feature& feature = context_.feature;
    set_for_warp(context_.tile.panel, panel_of(feature, feature.lanes, 0, feature.width));
    int number = lane_group(feature.lanes).number();
#pragma unroll 1
    do {
      const bool has_rows =
          reader_.reduce_chunk<Formats>(context_.bags[number].begin, context_.bags[number].size);
      run_bag& bag = context_.bags[prevent_hoisting(number)];
      const lane_group group(feature.lanes);
      const int columns = bag.size >= 0 ? feature.width : 0;
      reader_.finish(group, columns, has_rows,
                     [&] { return reader_.chunk_divisor(bag.begin, bag.size); });
      mark_if_refused(bag,
                      row_writer<pooled_formats>{group, call_.out.layout}.write_staged(
                          context_.tile.staged_by(group), columns, [&](const row_layout& layout) {
                            return row_target::at(bag.out, layout, columns);
                          }));
      number += group.count();
    } while (__any_sync(all_lanes, number < context_.count));
  }

  /// The whole warp pools the current bag, which is too long or too wide for a group.
  ROWPOOL_DEVICE void pool_by_warp() const {
    const auto bag = [&]() -> run_bag& { return context_.bags[context_.current]; };
    const std::int64_t number = context_.first_bag + context_.current;
    const bag_range range = context_.share.bag(number);
    if (queue_bag(call_.queue, context_, number, range, bag().out)) {
      set_for_warp(bag().queued, true);
      return;
    }
    set_for_warp(context_.tile.bag, {range.begin, range.size()});
    const write_outcome outcome = write_in_panels<pooled_formats>(
        context_.tile, call_.out.layout, context_.feature.width, columns_at_once(range.size()),
        [&](const row_layout& layout) {
          return row_target::at(bag().out, layout, context_.feature.width);
        },
        [&](int first, const int& columns)
            ROWPOOL_INLINED { reduce_bag<Formats, loop_size::lean>(reader_, first, columns); });
    mark_if_refused(bag(), outcome);
  }

  ROWPOOL_DEVICE void mark_if_refused(run_bag& bag, write_outcome outcome) const {
    if (outcome != write_outcome::written) {
      bag.refused = true;
      context_.tile.has_fault = true;
    }
  }

  /// Scans the run's bags in order, counts their faults and records the first.
  ROWPOOL_DEVICE void report_first_fault() const {
    const feature_share& share = context_.share;
#pragma unroll 1
    for (int number = 0; number < context_.count; ++number) {
      const std::int64_t bag = context_.first_bag + number;
      const bag_range range = share.bag(bag);
      if (range.clamped) {
        count_and_record(call_.faults, context_.number,
                         warp_lane() == 0 ? share.source.fault(context_.number, bag, range.begin)
                                          : fault_record{});
      }
      if (!context_.bags[number].queued) {
        report_bad_indices(call_.faults, context_.feature, share.source.indices, context_.number,
                           bag, range.begin, range.end);
      }
      if (context_.bags[number].refused) {
        record_warp_fault(call_.faults.first,
                          {fault_kind::not_representable, context_.number, bag, range.begin});
      }
    }
  }

  const device_lookup& call_;
  pooling_context& context_;
  bag_reader reader_;
};

template <class Formats>
__global__ void ROWPOOL_HALF_OCCUPANCY pool_bags(const device_lookup call) {
  auto& context = warp_shared<pooling_context>();
  for_each_run(call, lookup_kind::pooled, context,
               [&](std::int64_t first_bag, int count)
                   ROWPOOL_INLINED { run_pooler<Formats>(call, context).pool(first_bag, count); });
}

}  // namespace rowpool::detail::gpu
