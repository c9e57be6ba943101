#pragma once

// One kernel for all the passes that join others: checks, scans, and small passes between them.
// These do little, so their launches would cost more than their work.
//
// Grid: one axis of blocks of `scan_threads`. All blocks share the launch's first pass. The last to
// finish it explains any fault, and then runs the passes that follow, which are small, by itself.
// Until then the record's `guard` counts the blocks, and its `bag` stands for the first bad item.

#include <concepts>
#include <cstdint>
#include <type_traits>

#include <rowpool/backend/detail/pass_list.hpp>

#include "last_block.cuh"
#include "passes.cuh"
#include "scan.cuh"

namespace rowpool::detail::gpu {

/// What one launch does of a `pass_list`.
struct joined_launch {
  int first;
  int end;
  bool clears_record;  ///< Only a launch of one block can.
  /// The words of the next launch's scan, which this one clears at its end.
  std::uint64_t* next_words;
  std::int64_t next_count;
};

template <class Pass>
inline constexpr int pass_number = all_passes::number_of<Pass>();

struct joined_memory {
  pass_list list;
  scan_memory scan;
  int position;                  ///< Of the pass in hand, which may need every register.
  unsigned long long first_bad;  ///< As `int64_max` less the item, or 0.
};

/// Calls `body(pass)` with the type of a listed pass.
template <class... Passes, class Body>
ROWPOOL_DEVICE void with_pass(type_list<Passes...>* /*all*/, const pass_list& list, int position,
                              const Body& body) {
  const pass_list::entry own = list.entries[position];
  const auto try_type = [&]<class Pass>(const Pass* pass) ROWPOOL_INLINED {
    if constexpr (joins_others<Pass>) {
      if (own.number == pass_number<Pass>) {
        body(*pass);
        return true;
      }
    }
    return false;
  };
  static_cast<void>(
      (try_type(reinterpret_cast<const Passes*>(list.words + own.first_word)) || ...));
}

template <class Pass>
ROWPOOL_DEVICE void run_share(const Pass& pass, bool alone, joined_memory& shared) {
  const auto run = [&](std::int64_t i, const auto& item) ROWPOOL_INLINED {
    if constexpr (std::is_void_v<decltype(item())>) {
      item();
    } else if (item()) {
      atomicMax(&shared.first_bad, static_cast<unsigned long long>(int64_max - i));
    }
  };
  if constexpr (std::derived_from<Pass, for_items>) {
    stride_over(
        pass.items, [&](std::int64_t i) ROWPOOL_INLINED { run(i, [&] { return pass(i); }); },
        alone);
  } else if constexpr (std::derived_from<Pass, for_teams>) {
    stride_over<warp_lanes>(
        pass.items,
        [&](std::int64_t i) ROWPOOL_INLINED { run(i, [&] { return pass(warp_team(), i); }); },
        alone);
  } else {
    scan_items(
        shared.scan, pass.items + (emits_sums<Pass> ? 0 : 1), alone ? nullptr : pass.own,
        [&](std::int64_t i) ROWPOOL_INLINED { return i < pass.items ? pass.term(i) : 0; },
        [&](std::int64_t i, std::int64_t before) ROWPOOL_INLINED {
          if constexpr (emits_sums<Pass>) {
            run(i, [&] { return pass.emit(i, before); });
          } else {
            pass.sums[i] = before;
          }
        });
  }
}

/// The whole block hands in its first bad item. Returns whether it is the last, which then has the
/// first of all.
ROWPOOL_DEVICE bool hand_in(fault_record* record, joined_memory& shared) {
  auto* first_bad = reinterpret_cast<unsigned long long*>(&record->bag);
  if (threadIdx.x == 0 && shared.first_bad != 0) {
    atomicMax(first_bad, shared.first_bad);
  }
  if (!is_last_block(&record->guard)) {
    return false;
  }
  if (threadIdx.x == 0) {
    shared.first_bad = *static_cast<volatile unsigned long long*>(first_bad);
  }
  __syncthreads();
  return true;
}

template <class Passes>
__global__ void __launch_bounds__(scan_threads, 4)
    run_joined(const pass_list given, const joined_launch part) {
  __shared__ uint4 memory[ceil_div(sizeof(joined_memory), sizeof(uint4))];
  auto& shared = *reinterpret_cast<joined_memory*>(memory);
  if (threadIdx.x < pass_list::most_words) {
    shared.list.words[threadIdx.x] = given.words[threadIdx.x];
  }
  if (threadIdx.x < pass_list::most_passes) {
    shared.list.entries[threadIdx.x] = given.entries[threadIdx.x];
  }
  if (threadIdx.x == 0) {
    shared.first_bad = 0;
    if (part.clears_record) {
      *given.record = {};
    }
  }
  if (has_failed(part.clears_record ? nullptr : given.record)) {
    return;
  }
#pragma unroll 1
  for (int position = part.first; position < part.end; ++position) {
    const auto alone = [&] { return position > part.first || gridDim.x == 1; };
    if (threadIdx.x == 0) {
      shared.position = position;
    }
    with_pass(static_cast<Passes*>(nullptr), shared.list, position,
              [&](const auto& pass) ROWPOOL_INLINED { run_share(pass, alone(), shared); });
    __syncthreads();
    position = shared.position;
    if (!alone() && (given.record == nullptr || !hand_in(given.record, shared))) {
      return;
    }
    if (__syncthreads_or(shared.first_bad != 0) != 0) {
      with_pass(static_cast<Passes*>(nullptr), shared.list, position,
                [&]<class Pass>(const Pass& pass) ROWPOOL_INLINED {
                  if constexpr (checks_data<Pass>) {
                    if (threadIdx.x == 0) {
                      *given.record =
                          pass.fault(int64_max - static_cast<std::int64_t>(shared.first_bad));
                    }
                  }
                });
      return;
    }
  }
  stride_over(
      part.next_count, [&](std::int64_t i) { part.next_words[i] = 0; }, true);
}

}  // namespace rowpool::detail::gpu
