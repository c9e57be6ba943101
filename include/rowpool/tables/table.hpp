#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <utility>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/core/detail/pages.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/formats/table_view.hpp>

namespace rowpool {

/// How a table is laid out in memory.
struct table_options {
  /// Rows are padded to a multiple of this many bytes: a power of two up to 4096. Padding trades
  /// memory for fewer cache lines a row.
  std::int64_t row_alignment = 1;
  /// Whether an owning table asks for huge pages.
  bool huge_pages = true;
};

namespace detail {

struct table_access;

struct table_extents {
  std::int64_t row_stride;
  std::int64_t scales_start;
  std::int64_t bytes;
};

inline result<table_extents> measure_table(std::int64_t rows, std::int64_t width,
                                           const row_layout& layout, const table_options& options) {
  ROWPOOL_TRY(check_layout(layout));
  ROWPOOL_TRY(check_shape(rows, width));
  const std::int64_t alignment = options.row_alignment;
  if (alignment < 1 || alignment > 4096 || (alignment & (alignment - 1)) != 0) {
    return invalid("row_alignment is ", alignment, "; expected a power of two up to 4096");
  }
  const std::int64_t stride = round_up(row_bytes(layout, width), alignment);
  // Twice the size must fit, which leaves room for scales and for rounding.
  if (!product_fits(rows, 2 * (stride + 8))) {
    return invalid(rows, " rows of ", stride, " bytes exceed the address space");
  }
  if (!keeps_scales(layout, scale_placement::separate)) {
    return table_extents{stride, 0, rows * stride};
  }
  const std::int64_t scales_start = round_up(rows * stride, table_alignment);
  return table_extents{stride, scales_start, scales_start + rows * 2 * scale_bytes(layout)};
}

}  // namespace detail

/// The bytes that `place_table` needs.
inline result<std::int64_t> table_bytes(std::int64_t rows, std::int64_t width,
                                        const row_layout& layout,
                                        const table_options& options = {}) {
  const auto extents = detail::measure_table(rows, width, layout, options);
  ROWPOOL_TRY(extents.status());
  return extents->bytes;
}

/// Lays a table out in the caller's memory just as `table` would in its own, and writes nothing.
/// Lookups are fastest if `memory` starts on a 128-byte boundary and lies on huge pages.
inline result<mutable_table_view> place_table(std::span<std::byte> memory, std::int64_t rows,
                                              std::int64_t width, const row_layout& layout,
                                              const table_options& options = {}) {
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
    placed.biases = placed.scales + detail::scale_bytes(layout);
    placed.scale_stride = 2 * detail::scale_bytes(layout);
  }
  return placed;
}

/// A table that owns its rows: aligned, and on huge pages where the system has them.
/// Moving it keeps its views valid.
class table {
 public:
  table() = default;
  table(table&& other) noexcept
      : memory_(std::move(other.memory_)), view_(std::exchange(other.view_, {})) {}
  table& operator=(table&& other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(view_, other.view_);
    return *this;
  }
  table(const table&) = delete;
  table& operator=(const table&) = delete;
  ~table() = default;

  /// A table of zeros in host memory.
  static result<table> zeros(std::int64_t rows, std::int64_t width, const row_layout& layout,
                             const table_options& options = {}) {
    return allocate(rows, width, layout, options, [&](std::size_t bytes) {
      return detail::allocate_on_host(bytes, options.huge_pages);
    });
  }

  /// The same on the executor's device.
  template <executor Executor>
  static result<table> zeros(const Executor& exec, std::int64_t rows, std::int64_t width,
                             const row_layout& layout, const table_options& options = {}) {
    return allocate(rows, width, layout, options, [&](std::size_t bytes) {
      return detail::backend<Executor>::allocate(exec, bytes, options.huge_pages);
    });
  }

  /// Views last as long as the table's rows, so a temporary table gives none.
  [[nodiscard]] table_view view() const& { return view_; }
  [[nodiscard]] table_view view() const&& = delete;
  [[nodiscard]] mutable_table_view mutable_view() & { return view_; }

 private:
  friend struct detail::table_access;

  template <class Allocate>
  static result<table> allocate(std::int64_t rows, std::int64_t width, const row_layout& layout,
                                const table_options& options, const Allocate& zeroed_memory) {
    const auto bytes = table_bytes(rows, width, layout, options);
    ROWPOOL_TRY(bytes.status());
    const auto size = static_cast<std::size_t>(*bytes);
    result<detail::shared_bytes> memory = zeroed_memory(size);
    ROWPOOL_TRY(detail::about(memory.status(), "a table of ", rows, " x ", width, " ",
                              to_string(layout.format)));
    table made;
    made.memory_ = std::move(*memory);
    made.view_ = place_table({made.memory_.get(), size}, rows, width, layout, options).value();
    return made;
  }

  detail::shared_bytes memory_;
  mutable_table_view view_;
};

namespace detail {

/// A table's rows and then its remapping, as they lie in one allocation.
class table_with_remap {
 public:
  /// Of the shape and the remapping of `like`.
  static result<table_with_remap> measure(const table_view& like, const row_layout& layout,
                                          const table_options& options) {
    const auto bytes = table_bytes(like.rows, like.width, layout, options);
    ROWPOOL_TRY(bytes.status());
    return table_with_remap(like, layout, options, round_up(*bytes, table_alignment));
  }

  [[nodiscard]] std::int64_t remap_bytes() const {
    return like_.remap.kind != remap_kind::none
               ? like_.remap.entries.size() * like_.remap.entries.element_bytes()
               : 0;
  }
  [[nodiscard]] std::int64_t bytes() const { return remap_start_ + remap_bytes(); }

  /// Writes nothing.
  [[nodiscard]] mutable_table_view place(std::byte* memory) const {
    mutable_table_view placed =
        place_table({memory, to_size(remap_start_)}, like_.rows, like_.width, layout_, options_)
            .value();
    if (like_.remap.kind != remap_kind::none) {
      placed.remap = like_.remap;
      placed.remap.entries = like_.remap.entries.moved_to(memory + remap_start_);
    }
    return placed;
  }

 private:
  table_with_remap(const table_view& like, const row_layout& layout, const table_options& options,
                   std::int64_t remap_start)
      : like_(like), layout_(layout), options_(options), remap_start_(remap_start) {}

  table_view like_;
  row_layout layout_;
  table_options options_;
  std::int64_t remap_start_;
};

struct table_access {
  /// A table of zeros with the shape of `like`, and with room for its remapping.
  template <class Executor>
  static result<table> zeros_like(const Executor& exec, const table_view& like,
                                  const row_layout& layout, const table_options& options) {
    const auto parts = table_with_remap::measure(like, layout, options);
    ROWPOOL_TRY(parts.status());
    result<shared_bytes> memory =
        backend<Executor>::allocate(exec, to_size(parts->bytes()), options.huge_pages);
    ROWPOOL_TRY(about(memory.status(), "a table of ", like.rows, " x ", like.width, " ",
                      to_string(layout.format)));
    table made;
    made.memory_ = std::move(*memory);
    made.view_ = parts->place(made.memory_.get());
    return made;
  }
};

}  // namespace detail
}  // namespace rowpool
