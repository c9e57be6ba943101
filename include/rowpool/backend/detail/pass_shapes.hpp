#pragma once

// A pass is a loop that is written once for all back ends: a trivially copyable struct that derives
// from one of these shapes, which says how its work may be divided. jobs.hpp lists the passes.
//
// A pass that checks data also has `fault(i)`, and its call for item i returns true if that is bad.
// It may offer the host a quicker `any_bad(first, end)`.
// No later pass runs after a fault, so each may trust what earlier ones have checked.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/backend/detail/fault_rules.hpp>
#include <rowpool/backend/detail/jobs.hpp>
#include <rowpool/core/index_span.hpp>

// A kernel's arguments stay in registers only if they are indexed by constants.
#if defined(__CUDA_ARCH__)
#define ROWPOOL_UNROLL _Pragma("unroll")
#else
#define ROWPOOL_UNROLL
#endif

namespace rowpool::detail {

/// Has `operator()(i)`.
struct for_items {
  std::int64_t items;
  std::int64_t cost =
      8;  ///< Of an item, roughly, in bytes moved. With 0, the host uses one thread.
};

/// Has `operator()(team, i)`, for one thread on the host and a warp on a device.
struct for_teams {
  std::int64_t items;
  std::int64_t cost;
};

/// Has `term(i)`, and leaves the total of the terms before i in `sums[i]`, up to `items`. Or it
/// takes the totals itself, and needs no `sums`: on a device by `emit(i, total before)`, and on the
/// host by `emit_all(first, end, total before)`, which returns the first bad item or
/// `int64_max`.
struct for_sums {
  std::int64_t items;
  std::int64_t* sums;
  std::uint64_t* own = nullptr;  ///< The device's.
};

/// Has `start(segment)`, from 0 up to `segments`, and `piece(segment, first, count)`. The work is
/// divided by those units, so long segments cost no more than short ones.
/// It may offer the host a quicker `pieces(first unit, count)`.
struct for_segments {
  std::int64_t segments;
  std::int64_t most;   ///< A bound on the last start.
  std::int64_t grain;  ///< Divides all pieces, and on a device is their size.
};

/// Has `piece(segment, first, count)`, for segments of one `width`. `grain` is as in
/// `for_segments`.
struct for_rows {
  std::int64_t segments;
  std::int64_t width;
  std::int64_t grain;
};

/// The workspace of a sort.
struct sort_arrays {
  std::uint64_t* keys = nullptr;  ///< To be sorted, with `positions`. The sort may change both.
  std::int64_t* positions = nullptr;
  std::uint64_t* sorted_keys = nullptr;
  std::int64_t* sorted_positions = nullptr;
  std::span<std::byte> own{};  ///< The device's.
};

/// A stable sort of `room`'s keys, whose order is that of their lowest `bits`.
struct sort_keys {
  sort_arrays room;
  std::int64_t items;
  int bits;
};

/// Asks a device for the size of `own` in a `for_sums` or a `sort_keys` of so many items.
struct scratch_size_job {
  std::int64_t items;
  bool sorts;
  std::int64_t bytes = 0;
};

inline status run_on_host(const cpu::executor& /*exec*/, const scratch_size_job& /*job*/) {
  return {};
}

template <class Pass>
concept checks_data = requires(const Pass& pass) {
  pass.fault(0);
};

template <class Pass>
concept emits_sums = requires(const Pass& pass) {
  pass.emit(0, 0);
};

/// Whether a GPU may run a pass in one launch with its neighbours: checks, scans, and the small
/// passes between them, which say so with a member `joins`.
template <class Pass>
concept joins_others = checks_data<Pass> || std::derived_from<Pass, for_sums> || requires {
  Pass::joins;
};

/// Calls `visit(part, first within it, count)` for what the units [first, first + count) have of
/// each part. On a device, they are always within one.
ROWPOOL_ANY_CALLER
template <class Start, class Visit>
ROWPOOL_HOST_DEVICE void for_parts(std::int64_t parts, const Start& start, std::int64_t first,
                                   std::int64_t count, const Visit& visit) {
  std::int64_t part = last_at_most(parts, first, start);
  std::int64_t begin = start(part);
#if defined(__CUDA_ARCH__)
  visit(part, first - begin, count);
#else
  for (const std::int64_t last = first + count; first < last; ++part) {
    const std::int64_t end = start(part + 1);
    if (const std::int64_t stop = end < last ? end : last; stop > first) {
      visit(part, first - begin, stop - first);
      first = stop;
    }
    begin = end;
  }
#endif
}

/// Does what `for_parts` does, for parts of one `width`.
template <class Visit>
ROWPOOL_HOST_DEVICE void for_equal_parts(std::int64_t width, std::int64_t first, std::int64_t count,
                                         const Visit& visit) {
  for (std::int64_t part = first / width, within = first % width; count > 0; ++part, within = 0) {
    const std::int64_t some = count < width - within ? count : width - within;
    visit(part, within, some);
    count -= some;
  }
}

/// Wraps round instead of overflowing.
ROWPOOL_HOST_DEVICE inline std::int64_t wrapping_sum(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

ROWPOOL_HOST_DEVICE inline std::int64_t largest_of(const index_span& type) {
  return type.element_bytes() == 8 ? int64_max : 0x7FFF'FFFF;
}

/// Calls `body(pointer)` with the signed type of the values' width, so that its loops test that
/// only once. `index_span::value_of` is needed wherever a large `uint32_t` can arrive.
ROWPOOL_ANY_CALLER
template <class Body>
ROWPOOL_HOST_DEVICE auto with_values(const index_span& values, const Body& body) {
  return values.element_bytes() == 8 ? body(static_cast<const std::int64_t*>(values.data()))
                                     : body(static_cast<const std::int32_t*>(values.data()));
}

}  // namespace rowpool::detail
