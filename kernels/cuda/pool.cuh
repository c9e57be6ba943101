#pragma once

// The general pooled lookup: one kernel, `pool_bags`, for all features, formats and widths.
//
// Grid: as in runs.cuh, of blocks of `block_warps` warps, which work independently. Each warp has
// some bags of one feature (runs.cuh), and takes a run of up to `run_bags` of them at a time. It
// divides into groups of 4 to 32 lanes, with a lane for each load of a row.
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
// The loops only set `has_fault`. `report_bag` then scans the run to learn what was wrong.

#include <cstddef>
#include <cstdint>

#include "short_run.cuh"

namespace rowpool::detail::gpu {

/// A warp's shared memory in `pool_bags`.
struct pooling_context : warp_context {
  bag_run run;
};

/// Pools a run of one feature's bags.
template <class Formats>
class run_pooler {
 public:
  ROWPOOL_DEVICE run_pooler(const device_lookup& call, pooling_context& context)
      : call_(call), context_(context), run_(context.run), reader_(context.reader()) {}

  ROWPOOL_DEVICE void pool(int count) const {
    if (const int rows = locate(count); rows >= 0) {
      pool_short_run<Formats>(reader_, run_, rows, call_.out.layout);
    } else {
      if (context_.feature.width <= panel_columns) {
        pool_by_groups();
      }
#pragma unroll 1
      for (int number = 0; number < run_.count; number = run_.current + 1) {
        set_for_warp(run_.current, number);
        if (run_.sizes[number] < 0) {
          pool_by_warp();
        }
      }
    }
    __syncwarp();
#pragma unroll 1
    for (int number = 0; context_.tile.has_fault != 0 && number < run_.count; ++number) {
      report_bag(call_, context_, context_.item + number, run_.outcomes[number]);
    }
  }

 private:
  /// Each lane finds one bag's indices and result. Returns how many indices the run has if it is a
  /// short run, and otherwise -1.
  ROWPOOL_DEVICE int locate(int count) const {
    const std::int64_t first_bag = context_.item;
    const int lane = warp_lane();
    const device_feature& feature = context_.feature;
    const int element_bytes = prevent_hoisting(call_.out.element_bytes);
    std::int64_t begin = 0;
    std::byte* out = nullptr;
    int size = -1;
    bool fits_short_run = true;
    if (lane < count) {
      const bag_range range = context_.share.bag(first_bag + lane);
      const bool fits_group = range.size() <= chunk_rows && feature.width <= panel_columns;
      begin = range.begin;
      out = call_.result_of(context_.share, feature, first_bag + lane);
      size = fits_group ? static_cast<int>(range.size()) : -1;
      fits_short_run =
          fits_group && !range.clamped && is_aligned(out, min(16, feature.values * element_bytes));
      if (range.clamped) {
        context_.tile.note_fault();
      }
    }
    if (lane < run_bags) {
      run_.begins[lane] = begin;
      run_.outs[lane] = out;
      run_.sizes[lane] = size;
      run_.outcomes[lane] = bag_outcome::written;
    }
    if (lane == 0) {
      run_.count = count;
    }
    __syncwarp();
    if (!__all_sync(all_lanes, fits_short_run) || !feature.in_whole_loads || !feature.plain_sum ||
        element_bytes == 1 || has_blocks(feature.table.layout.format)) {
      return -1;
    }
    const int rows =
        static_cast<int>(run_.begins[count - 1] - run_.begins[0]) + run_.sizes[count - 1];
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
          reader_.reduce_chunk<Formats>(run_.begins[number], run_.sizes[number],
                                        [&] { return run_.begins[prevent_hoisting(number)]; });
      const int bag = prevent_hoisting(number);
      const lane_group group(feature.lanes);
      const int columns = run_.sizes[bag] >= 0 ? feature.width : 0;
      reader_.finish(group, columns, has_rows,
                     [&] { return reader_.chunk_divisor(run_.begins[bag], run_.sizes[bag]); });
      const write_outcome outcome =
          row_writer<pooled_formats>{group, call_.out.layout}.write_staged(
              context_.tile.staged_by(group), columns, [&](const row_layout& layout) {
                return row_target::at(run_.outs[bag], layout, columns);
              });
      note(group, bag, outcome_of(outcome));
      number += group.count();
    } while (__any_sync(all_lanes, number < run_.count));
  }

  /// The whole warp pools the current bag, which is too long or too wide for a group.
  ROWPOOL_DEVICE void pool_by_warp() const {
    const std::int64_t number = context_.item + run_.current;
    if (queue_or_open(call_, context_, number, context_.share.bag(number),
                      run_.outs[run_.current])) {
      note(lane_group(), run_.current, bag_outcome::queued);
      return;
    }
    const write_outcome outcome = write_in_panels<pooled_formats>(
        context_.tile, call_.out.layout, context_.feature.width,
        columns_at_once(context_.tile.bag.size),
        [&](const row_layout& layout) {
          return row_target::at(run_.outs[run_.current], layout, context_.feature.width);
        },
        [&](int first, const int& columns)
            ROWPOOL_INLINED { reduce_bag<Formats, loop_size::lean>(reader_, first, columns); });
    note(lane_group(), run_.current, outcome_of(outcome));
  }

  ROWPOOL_DEVICE static bag_outcome outcome_of(write_outcome outcome) {
    return outcome == write_outcome::written ? bag_outcome::written : bag_outcome::refused;
  }

  ROWPOOL_DEVICE void note(const lane_group& group, int bag, bag_outcome outcome) const {
    if (outcome != bag_outcome::written && group.lane == 0) {
      run_.outcomes[bag] = outcome;
      if (outcome == bag_outcome::refused) {
        context_.tile.note_fault();
      }
    }
  }

  const device_lookup& call_;
  pooling_context& context_;
  bag_run& run_;
  bag_reader reader_;
};

template <class Formats>
__global__ void ROWPOOL_HALF_OCCUPANCY pool_bags(const device_lookup call) {
  auto& context = warp_shared<pooling_context>();
  clear_unused_counts(call);
  if (!claim_items(call, lookup_kind::pooled, true, context)) {
    return;
  }
  for_each_run(context, run_bags, [&](int count) ROWPOOL_INLINED {
    run_pooler<Formats>(call, context).pool(count);
    return context.run.count;
  });
}

}  // namespace rowpool::detail::gpu
