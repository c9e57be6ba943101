// Divides a list of passes into launches of the kernel that they share.

#include "kernels/cuda/joined_passes.cuh"

#include <array>
#include <concepts>
#include <cstdint>
#include <utility>

#include "src/cuda/all_passes.hpp"
#include "src/cuda/jobs.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/profiler_range.hpp"
#include "src/cuda/runtime.hpp"

namespace rowpool::detail::gpu {
namespace {

/// What dividing a list needs to know of a pass.
struct listed_pass {
  std::int64_t blocks = 1;  ///< That it can use.
  bool checks = false;
  std::uint64_t* words = nullptr;  ///< Of a scan on several blocks, which need clearing.
  std::int64_t word_count = 0;
};

template <class Pass>
listed_pass describe(const Pass& pass) {
  listed_pass made{1, checks_data<Pass>};
  if constexpr (std::derived_from<Pass, for_sums>) {
    made.blocks = ceil_div(pass.items + 1, scan_tile);
    made.words = made.blocks > 1 ? pass.own : nullptr;
    made.word_count = made.blocks > 1 ? scan_words(pass.items + 1) : 0;
  } else if constexpr (std::derived_from<Pass, for_teams>) {
    made.blocks = ceil_div(pass.items, scan_threads / warp_lanes);
  } else {
    constexpr std::int64_t light = 32;
    made.blocks = ceil_div(pass.items, pass.cost <= light ? scan_tile : scan_threads);
  }
  return made;
}

listed_pass describe(const pass_list& list, int position) {
  const pass_list::entry own = list.entries[position];
  return all_passes::with_type(own.number, [&]<class Pass>(std::type_identity<Pass> /*type*/) {
    if constexpr (joins_others<Pass>) {
      return describe(*reinterpret_cast<const Pass*>(list.words + own.first_word));
    } else {
      return listed_pass{};
    }
  });
}

}  // namespace

const void* joined_kernel() { return reinterpret_cast<const void*>(&run_joined<all_passes>); }

status queue_job(cudaStream_t stream, const pass_list& list) {
  const profiler_range range("operator");
  const auto device = current_device_state();
  ROWPOOL_TRY(device.status());
  // One more, which needs nothing.
  std::array<listed_pass, pass_list::most_passes + 1> passes{};
  for (int i = 0; i < list.count; ++i) {
    passes[i] = describe(list, i);
    if (passes[i].checks && list.record == nullptr) {
      return invalid("first_fault is null; on CUDA, nothing else can report bad data");
    }
  }
  bool clears_record = list.clears_record;
  ROWPOOL_TRY((reach{*device, stream}.check_registered("first_fault",
                                                       clears_record ? list.record : nullptr)));
  bool clears_words = true;
  for (int first = 0, end = 0; first < list.count; first = end) {
    const listed_pass& head = passes[first];
    if (head.blocks > 1 && std::exchange(clears_record, false)) {
      ROWPOOL_TRY(clear(stream, list.record));
    }
    ROWPOOL_TRY(
        clear_workspace(device->traits, stream, head.words, clears_words ? head.word_count : 0));
    // Blocks can tell which is the last only by a record.
    const bool goes_on = head.blocks <= 1 || list.record != nullptr;
    for (end = first + 1; goes_on && end < list.count && passes[end].blocks <= 1;) {
      ++end;
    }
    clears_words = !goes_on;
    const joined_launch part{first, end, std::exchange(clears_record, false), passes[end].words,
                             goes_on ? passes[end].word_count : 0};
    ROWPOOL_TRY(launch(joined_kernel(),
                       dim3(static_cast<unsigned>(resident_blocks(device->traits, head.blocks))),
                       scan_threads, stream, list, part));
  }
  return {};
}

}  // namespace rowpool::detail::gpu
