#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/tables/detail/allocate_rows.hpp>
#include <rowpool/tables/table.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool {

namespace detail {

struct table_extents {
  std::int64_t row_stride;
  std::int64_t scales_start;
  std::int64_t bytes;
};

inline result<table_extents> measure_table(std::int64_t rows, std::int64_t width,
                                           const row_layout& layout, const table_options& options) {
  ROWPOOL_TRY(check_layout(layout));
  ROWPOOL_TRY(check_shape(rows, width, layout.format));
  const std::int64_t alignment = options.row_alignment;
  if (alignment < 1 || alignment > 4096 || (alignment & (alignment - 1)) != 0) {
    return invalid("row_alignment is ", alignment, "; expected a power of two up to 4096");
  }
  const std::int64_t stride = round_up(row_bytes(layout, width), alignment);
  const std::int64_t scales = scale_and_bias_bytes(layout, width);
  // Twice the size must fit, which leaves room for rounding.
  if (!product_fits(rows, 2 * (stride + scales))) {
    return invalid(rows, " rows of ", stride, " bytes exceed the address space");
  }
  if (!keeps_scales(layout, scale_placement::separate)) {
    return table_extents{stride, 0, rows * stride};
  }
  const std::int64_t scales_start = round_up(rows * stride, table_alignment);
  return table_extents{stride, scales_start, scales_start + rows * scales};
}

}  // namespace detail

ROWPOOL_COMPILED result<std::int64_t> table_bytes(std::int64_t rows, std::int64_t width,
                                                  const row_layout& layout,
                                                  const table_options& options) {
  const auto extents = detail::measure_table(rows, width, layout, options);
  ROWPOOL_TRY(extents.status());
  return extents->bytes;
}

ROWPOOL_COMPILED result<mutable_table_view> place_table(std::span<std::byte> memory,
                                                        std::int64_t rows, std::int64_t width,
                                                        const row_layout& layout,
                                                        const table_options& options) {
  const auto extents = detail::measure_table(rows, width, layout, options);
  ROWPOOL_TRY(extents.status());
  if (std::ssize(memory) < extents->bytes) {
    return detail::invalid("memory has ", memory.size(), " bytes; the table needs ",
                           extents->bytes);
  }
  mutable_table_view placed(memory.data(), rows, width, layout);
  placed.row_stride = extents->row_stride;
  if (detail::keeps_scales(layout, scale_placement::separate) && rows > 0) {
    // A row's scale and bias sit side by side, so that they share a cache line.
    placed.scales = memory.data() + extents->scales_start;
    placed.biases =
        detail::has_biases(layout.format) ? placed.scales + detail::scale_bytes(layout) : nullptr;
    placed.scale_stride = detail::scale_and_bias_bytes(layout, width);
  }
  return placed;
}

ROWPOOL_COMPILED result<table> table::zeros(std::int64_t rows, std::int64_t width,
                                            const row_layout& layout,
                                            const table_options& options) {
  return zeros(default_executor(), rows, width, layout, options);
}

ROWPOOL_COMPILED result<table> table::zeros(const any_executor& exec, std::int64_t rows,
                                            std::int64_t width, const row_layout& layout,
                                            const table_options& options) {
  const auto bytes = table_bytes(rows, width, layout, options);
  ROWPOOL_TRY(bytes.status());
  const auto memory = detail::allocate_rows(detail::device_of(exec), rows, width, layout, *bytes,
                                            options.huge_pages);
  ROWPOOL_TRY(memory.status());
  return table(
      *memory,
      place_table({memory->get(), detail::to_size(*bytes)}, rows, width, layout, options).value());
}

}  // namespace rowpool
