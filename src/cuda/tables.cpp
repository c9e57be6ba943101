// Tables in device memory, and copies between there and the host.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/tables/cuda_copies.hpp>
#include <rowpool/tables/detail/table_memory.hpp>
#include <rowpool/tables/quantize.hpp>

namespace rowpool {
namespace detail::gpu {
namespace {

/// Repacks a slice at a time where the table is, so that any layout crosses in plain copies.
status copy_rows(const device& source, const device& gpu, const table_view& from,
                 const mutable_table_view& to, const table_options& options) {
  constexpr std::int64_t slice_bytes = 32 << 20;
  const std::int64_t slice_rows =
      std::min(from.rows, std::max<std::int64_t>(1, slice_bytes / to.row_stride));
  auto packed = table::zeros(source, slice_rows, from.width, from.layout, options);
  ROWPOOL_TRY(packed.status());
  for (std::int64_t first = 0; first < from.rows; first += slice_rows) {
    const std::int64_t count = std::min(slice_rows, from.rows - first);
    const mutable_table_view slice = packed->mutable_view().slice(0, count);
    ROWPOOL_TRY(quantize_into(source, from.slice(first, count), slice));
    ROWPOOL_TRY(gpu.copy_and_wait(to.row(first), slice.data,
                                  static_cast<std::size_t>(count * to.row_stride)));
    if (to.scales != nullptr) {
      ROWPOOL_TRY(gpu.copy_and_wait(to.scale(first), slice.scales,
                                    static_cast<std::size_t>(count * to.scale_stride)));
    }
  }
  return {};
}

result<table> copy_table(const device& source, const device& destination, const table_view& from,
                         const table_options& options) {
  const device& gpu = source.is_host() ? destination : source;
  result<table> made = zeros_like(destination, from, from.layout, options);
  ROWPOOL_TRY(made.status());
  const mutable_table_view to = made->mutable_view();
  ROWPOOL_TRY(copy_rows(source, gpu, from, to, options));
  const index_span entries = to.remap.entries;
  ROWPOOL_TRY(gpu.copy_and_wait(const_cast<void*>(entries.data()), from.remap.entries.data(),
                                to_size(entries.size() * entries.element_bytes())));
  return made;
}

}  // namespace
}  // namespace detail::gpu

result<table> cuda::copy_to_device(const executor& exec, const table_view& from,
                                   const table_options& options) {
  ROWPOOL_TRY(detail::about(detail::check_table(from), "the source"));
  for (const std::byte* array : {from.data, from.scales, from.biases}) {
    ROWPOOL_TRY(detail::device_of(exec).check_on_host("the source", array));
  }
  return detail::gpu::copy_table(detail::device_of(portable::executor()), detail::device_of(exec),
                                 from, options);
}

result<table> cuda::copy_to_host(const executor& exec, const table_view& from,
                                 const table_options& options) {
  ROWPOOL_TRY(detail::about(detail::check_table(from), "the source"));
  return detail::gpu::copy_table(detail::device_of(exec), detail::device_of(portable::executor()),
                                 from, options);
}

}  // namespace rowpool
