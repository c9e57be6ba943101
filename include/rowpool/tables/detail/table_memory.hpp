#pragma once

// How an owning table divides its one allocation.

#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/tables/detail/allocate_rows.hpp>
#include <rowpool/tables/table.hpp>

namespace rowpool::detail {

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

/// A table of zeros with the shape of `like`, and with room for its remapping.
inline result<table> zeros_like(const device& on, const table_view& like, const row_layout& layout,
                                const table_options& options) {
  const auto parts = table_with_remap::measure(like, layout, options);
  ROWPOOL_TRY(parts.status());
  const auto memory =
      allocate_rows(on, like.rows, like.width, layout, parts->bytes(), options.huge_pages);
  ROWPOOL_TRY(memory.status());
  return internals::make<table>(*memory, parts->place(memory->get()));
}

}  // namespace rowpool::detail
