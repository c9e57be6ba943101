#include "src/cuda/loading.hpp"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <rowpool/formats/traits/list.hpp>

#include "kernels/cuda/arguments.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/runtime.hpp"
#include "src/cuda/sort.hpp"

namespace rowpool::detail::gpu {
namespace {

/// Some are null.
std::vector<const void*> own_kernels() {
  std::vector<const void*> all = pass_kernels();
  all.insert(all.end(), {pool_kernel(),
                         long_bag_kernel(),
                         sequence_check_kernel(),
                         sequence_kernel(),
                         convert_kernel(),
                         score_kernel(),
                         pin_kernel(),
                         unpin_kernel(),
                         broadcast_kernel(),
                         count_kernel(),
                         listing_kernel(few_features),
                         listing_kernel(more_features),
                         listing_kernel(many_features),
                         begin_grouping_kernel(),
                         group_request_kernel(true),
                         group_request_kernel(false),
                         group_sparse_kernel(),
                         walk_bags_kernel(),
                         prepare_rows_kernel(),
                         number_rows_kernel(),
                         begin_backward_kernel(),
                         accumulate_kernel()});
  for (const row_format format :
       listed_formats::table([](auto traits) { return decltype(traits)::format; })) {
    for (const int load_bytes : {4, 8, 16}) {
      all.insert(all.end(),
                 {lean_pool_kernel(format, load_bytes), lean_weighted_kernel(format, load_bytes),
                  lean_sequence_kernel(format, load_bytes)});
    }
  }
  for (int number = 0; built_in_update_kernel(number) != nullptr; ++number) {
    all.push_back(built_in_update_kernel(number));
  }
  return all;
}

/// Queues a sort of each size that has its own kernels; it reads no keys, since it never runs.
template <class Key, class Position>
status queue_sorts(cudaStream_t stream, std::byte* somewhere) {
  for (const Position items : {1, 1 << 14}) {
    const key_sort<Key, Position> sort{nullptr, nullptr, nullptr, nullptr, items, 1};
    const result<std::int64_t> bytes = sort.bytes();
    ROWPOOL_TRY(bytes.status());
    ROWPOOL_TRY(sort.queue({somewhere, to_size(*bytes)}, stream));
  }
  return {};
}

/// CUB does not name its kernels. Capturing its sorts loads them, and the graph never runs.
status load_sorts() {
  constexpr std::size_t scratch_bytes = std::size_t{1} << 20;
  const result<shared_stream> stream = make_stream();
  ROWPOOL_TRY(stream.status());
  const result<shared_bytes> scratch = allocate_on_device(scratch_bytes);
  ROWPOOL_TRY(scratch.status());
  ROWPOOL_TRY(checked(cudaStreamBeginCapture(stream->get(), cudaStreamCaptureModeRelaxed),
                      "load the kernels"));
  const std::array queued{queue_sorts<std::uint32_t, std::int32_t>(stream->get(), scratch->get()),
                          queue_sorts<std::uint64_t, std::int32_t>(stream->get(), scratch->get()),
                          queue_sorts<std::uint64_t, std::int64_t>(stream->get(), scratch->get())};
  cudaGraph_t graph = nullptr;
  ROWPOOL_TRY(checked(cudaStreamEndCapture(stream->get(), &graph), "load the kernels"));
  ROWPOOL_TRY(checked(cudaGraphDestroy(graph), "load the kernels"));
  for (const status& each : queued) {
    ROWPOOL_TRY(each);
  }
  return {};
}

}  // namespace

status load_kernels(int number) {
  // Two threads that both find it unset only load the same kernels twice.
  static std::array<std::atomic<bool>, most_cached_devices> loaded;
  if (number < most_cached_devices && loaded.data()[number]) {
    return {};
  }
  const relaxed_capture relaxed;
  for (const void* kernel : own_kernels()) {
    if (cudaFuncAttributes unused{}; kernel != nullptr) {
      ROWPOOL_TRY(checked(cudaFuncGetAttributes(&unused, kernel), "load the kernels"));
    }
  }
  ROWPOOL_TRY(load_sorts());
  if (number < most_cached_devices) {
    loaded.data()[number] = true;
  }
  return {};
}

}  // namespace rowpool::detail::gpu
