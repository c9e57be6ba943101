#pragma once

// Walks the distinct rows of a grouping, sums each one's gradient, and hands it to a `Finish`.
//
// Grid: one axis. Each warp takes a run of up to 32 sorted positions at a time, a lane for each,
// and works on the rows whose first occurrence is among them, a table at a time. A dense gradient
// has a position for every row.
//
// - Rows of up to `widest_in_registers` columns go to groups of lanes. A group loads its row's last
//   gradient together with whatever the `Finish` needs, and keeps all of that in registers.
// - The run's last row may go on beyond it. The whole warp then sums that row first.
// - Wider rows go through memory, with the whole warp on each.
//
// A `Finish` has these members:
//
// - `layout_of(table)`: how a table's rows lie, and all else that they share.
// - `access_of(layout)`: the best `row_access` that its own arrays allow.
// - `locate(table, stored, i)`: the `place` of the row at sorted position i, which one lane finds.
// - `load<Access>(place, layout, columns)`: starts loading a lane's share of what the next needs.
// - `apply<Access>(place, layout, group, loaded, sums)`.
// - `in_memory(table, stored, i, gradients, room)`: for the whole warp, with room for as many
// weights.

#include <cstddef>
#include <cstdint>
#include <new>

#include <rowpool/kernels/cuda/detail/gradient_sums.cuh>
#include <rowpool/kernels/cuda/detail/warp_team.cuh>

namespace rowpool::detail::gpu {

/// The positions of a grouping that there are to walk.
ROWPOOL_HOST_DEVICE inline std::int64_t walked_positions(const train::grouped& all) {
  return all.kind == train::gradient_kind::dense ? static_cast<std::int64_t>(all.trained_keys)
                                                 : all.positions;
}

/// The whole warp finds the table that has a row.
ROWPOOL_DEVICE const train::table_entry& table_of_row(const train::grouped& all, train::key row) {
  return all.tables[count_leading(all.table_count - 1,
                                  [&](int t) { return all.tables[t + 1].first_key <= row; })];
}

/// A warp's run of sorted positions.
struct sorted_run {
  std::int64_t first;
  train::key key;   ///< This lane's.
  unsigned starts;  ///< The lanes whose key is not that of the position before.
  unsigned heads;   ///< Those of them that start a row of this run.

  ROWPOOL_DEVICE sorted_run(const train::grouped& all, std::int64_t first_position, int length)
      : first(first_position),
        key(static_cast<train::key>(first + warp_lane())),
        starts(all_lanes) {
    if (all.kind != train::gradient_kind::dense) {
      const train::key before = sorted_key(all, static_cast<int>(first) + warp_lane() - 1);
      key = sorted_key(all, static_cast<int>(first) + warp_lane());
      starts = __ballot_sync(all_lanes, key != before);
    }
    heads = starts & __ballot_sync(all_lanes, key < all.trained_keys && warp_lane() < length);
  }

  /// The lane after the last that has the key of `lane`.
  [[nodiscard]] ROWPOOL_DEVICE int end_of(int lane) const {
    return __clz(__brev(starts & 0xFFFF'FFFEU << lane));
  }

  /// The whole warp finds the row that starts at one of the `heads`.
  [[nodiscard]] ROWPOOL_DEVICE train::sorted_row row_at(const train::grouped& all, int lane) const {
    const train::key row = __shfl_sync(all_lanes, key, lane);
    if (all.kind == train::gradient_kind::dense) {
      return {row, 0, 1};
    }
    const int end = static_cast<int>(first) + end_of(lane);
    return {row, static_cast<int>(first) + lane,
            end_of(lane) == warp_lanes ? end_of_row(all, row, end) : end};
  }
};

/// What the code for a table's rows may assume. Rows that are `whole` fill their groups with
/// aligned pieces, and have a usual gradient.
enum class row_access : std::uint8_t { any, whole, whole_fp32 };

ROWPOOL_DEVICE int first_lane_of(unsigned lanes) { return __ffs(static_cast<int>(lanes)) - 1; }

/// What a warp must remember lives in shared memory, which leaves its registers to the rows.
template <class Finish>
class row_walker {
  struct alignas(16) listed_row {
    typename Finish::place place;
    int first_term;
    int last_term;  ///< Negative if the whole warp has summed the row.
  };

  struct cursor {
    std::int64_t first;  ///< Of a run.
    unsigned left;       ///< Its lanes that are still to do.
  };

  struct narrow_rows {
    float summed[widest_in_registers];  ///< The gradient of that row.
    float_rows gradients;
    typename Finish::layout layout;
    int lanes;
    int groups;
    int count;
    row_access access;
    cursor next;
  };

  struct wide_row {
    const train::table_entry* table;
    std::int64_t stored;
    std::int64_t position;
    cursor next;
  };

  struct listing {
    gradient_term terms[warp_lanes];
    gradient_term terms_of_warp[warp_lanes];
    union {
      listed_row rows[warp_lanes];
      wide_row wide;
    };
  };

  struct alignas(16) shared_memory {
    union {
      narrow_rows narrow;
      float gradients[train::narrow_width];
    };
    union {
      listing listed;
      float weights[train::narrow_width];
    };
  };

  /// The occurrences that the whole warp must sum first, if any.
  struct warp_sum {
    int begin;
    int end;
    int width;
  };

 public:
  ROWPOOL_DEVICE row_walker(const train::backward_call& call, const Finish& finish)
      : call_(call), all_(call.all), finish_(finish) {}

  ROWPOOL_DEVICE void walk(int length) const {
    if (!all_.progress->proceeds) {
      return;
    }
    cursor at{grid_warp() * length, all_lanes};
#pragma unroll 1
    while (at.first < walked_positions(all_)) {
      sorted_run run(all_, at.first, prevent_hoisting(length));
      run.heads &= at.left;
      at = {at.first + grid_warps() * prevent_hoisting(length), all_lanes};
      if (run.heads == 0) {
        continue;
      }
      const warp_sum sum = list_rows(run, at);
      if (sum.begin < sum.end) {
        sum_row(call_, shared().listed.terms_of_warp, sum.begin, sum.end, sum.width,
                gradients_of(sum.width));
      }
      if (sum.width > widest_in_registers) {
        at = finish_wide_row();
        continue;
      }
      const row_access access = shared().narrow.access;
      at = access == row_access::whole_fp32 ? finish_narrow_rows<row_access::whole_fp32>()
           : access == row_access::whole    ? finish_narrow_rows<row_access::whole>()
                                            : finish_narrow_rows<row_access::any>();
    }
  }

 private:
  ROWPOOL_DEVICE static shared_memory& shared() { return warp_shared<shared_memory>(); }

  [[nodiscard]] ROWPOOL_DEVICE bool is_dense() const {
    return all_.kind == train::gradient_kind::dense;
  }

  [[nodiscard]] ROWPOOL_DEVICE const float* dense_row(const train::table_entry& table,
                                                      std::int64_t stored) const {
    return reinterpret_cast<const float*>(all_.gradient) + table.first_value +
           stored * table.weights.width;
  }

  [[nodiscard]] ROWPOOL_DEVICE float* gradients_of(int width) const {
    return width <= train::narrow_width
               ? shared().gradients
               : all_.wide_rows + 2 * all_.widest * prevent_hoisting(static_cast<int>(grid_warp()));
  }

  /// Lists the run's rows of one table, or only one row if they are wide, and what comes after
  /// them.
  ROWPOOL_DEVICE warp_sum list_rows(const sorted_run& run, const cursor& next_run) const {
    const int lane = warp_lane();
    const int first = first_lane_of(run.heads);
    const train::table_entry& table = table_of_row(all_, __shfl_sync(all_lanes, run.key, first));
    const auto width = static_cast<int>(table.weights.width);
    const auto stored = static_cast<std::int64_t>(run.key - table.first_key);
    const bool is_wide = width > widest_in_registers;
    const unsigned heads =
        run.heads &
        __ballot_sync(all_lanes, is_wide ? lane == first : is_below(stored, table.weights.rows));
    const cursor next = heads == run.heads ? next_run : cursor{run.first, run.heads & ~heads};
    const int last = 31 - __clz(static_cast<int>(heads));
    const train::sorted_row last_row = run.row_at(all_, last);
    const bool by_warp =
        !is_dense() && (is_wide || last_row.end - last_row.begin > warp_lanes - last);

    gradient_term own{};
    if (!is_wide && lane >= first && lane < run.end_of(last)) {
      own = is_dense() ? gradient_term::of(dense_row(table, stored))
                       : gradient_term::at(all_, all_.sorted_positions[run.first + lane]);
    }
    const float_rows gradients = gradient_rows(call_, width, own.gradient);
    __syncwarp();
    listing& listed = shared().listed;
    listed.terms[lane] = own;
    if (is_wide && lane == first) {
      listed.wide = {&table, stored, run.first + lane, next};
    } else if ((heads >> lane & 1U) != 0) {
      listed.rows[__popc(heads & ((1U << lane) - 1))] = {
          finish_.locate(table, stored, run.first + lane), lane,
          by_warp && lane == last ? -1 : run.end_of(lane) - 1};
    }
    if (!is_wide && lane == 0) {
      narrow_rows& narrow = shared().narrow;
      narrow.gradients = gradients;
      new (&narrow.layout) typename Finish::layout(finish_.layout_of(table));
      narrow.lanes = training_lanes(width);
      narrow.groups = warp_lanes >> log2_of(narrow.lanes);
      narrow.count = __popc(heads);
      narrow.access = is_usual(call_, gradients) && width == 4 * lane_pieces * narrow.lanes
                          ? Finish::access_of(narrow.layout)
                          : row_access::any;
      narrow.next = next;
    }
    __syncwarp();
    return {last_row.begin, by_warp ? last_row.end : 0, width};
  }

  ROWPOOL_DEVICE cursor finish_wide_row() const {
    const wide_row row = shared().listed.wide;
    const auto width = static_cast<int>(row.table->weights.width);
    float* gradients = gradients_of(width);
    __syncwarp();
    if (is_dense()) {
      warp_team::for_each(width, [&](std::int64_t c) {
        gradients[c] = train::clipped(dense_row(*row.table, row.stored)[c], call_.limit);
      });
    }
    finish_.in_memory(*row.table, row.stored, row.position, gradients,
                      width <= train::narrow_width ? shared().weights : gradients + all_.widest);
    return row.next;
  }

  template <row_access Access>
  ROWPOOL_DEVICE cursor finish_narrow_rows() const {
    const narrow_rows& narrow = shared().narrow;
    const gradient_term* terms = shared().listed.terms;
    const gradient_adder<Access != row_access::any, Access != row_access::any> adder(
        call_, narrow.gradients);
#pragma unroll 1
    for (int number = lane_group(narrow.lanes).number(); number < narrow.count;
         number += narrow.groups) {
      const listed_row& row = shared().listed.rows[number];
      const lane_columns columns{lane_group(narrow.lanes)};
      piece sums[lane_pieces] = {};
      if (row.last_term > row.first_term) {
        adder.template add_all<3>(terms + row.first_term, row.last_term - row.first_term, columns,
                                  sums);
      }
      const gradient_term& term = terms[max(row.first_term, row.last_term)];
      piece last[lane_pieces];
      adder.load(term, columns, last);
      // Unaligned rows, or two states for each column, leave no registers for a gradient in flight.
      constexpr bool overlaps =
          Access != row_access::any &&
          sizeof(finish_.template load<Access>(row.place, narrow.layout, columns)) <= 96;
      if constexpr (!overlaps) {
        adder.add(term, columns, last, sums);
      }
      const auto loaded = finish_.template load<Access>(row.place, narrow.layout, columns);
      if constexpr (overlaps) {
        adder.add(term, columns, last, sums);
      }
      if (row.last_term < 0) {
#pragma unroll
        for (int p = 0; p < lane_pieces; ++p) {
          sums[p] = pack_at<4>(narrow.summed + columns[p]);
        }
      }
      finish_.template apply<Access>(row.place, narrow.layout, lane_group(narrow.lanes), loaded,
                                     sums);
    }
    return narrow.next;
  }

  const train::backward_call& call_;
  const train::grouped& all_;
  const Finish& finish_;
};

}  // namespace rowpool::detail::gpu
