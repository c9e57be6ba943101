#include "src/cuda/loading.hpp"

#include <array>
#include <atomic>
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
  for (const bool is_small : {false, true}) {
    all.insert(all.end(), {key_sort<std::uint32_t, std::int32_t>::kernel(is_small),
                           key_sort<std::uint64_t, std::int32_t>::kernel(is_small),
                           key_sort<std::uint64_t, std::int64_t>::kernel(is_small)});
  }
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
  if (number < most_cached_devices) {
    loaded.data()[number] = true;
  }
  return {};
}

}  // namespace rowpool::detail::gpu
