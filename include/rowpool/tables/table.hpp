#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <rowpool/backend/executors.hpp>
#include <rowpool/core/detail/internals.hpp>
#include <rowpool/core/status.hpp>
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

/// The bytes that `place_table` needs. Refuses an invalid shape, layout or alignment.
ROWPOOL_COMPILED result<std::int64_t> table_bytes(std::int64_t rows, std::int64_t width,
                                                  const row_layout& layout,
                                                  const table_options& options = {});

/// Lays a table out in the caller's memory just as `table` would in its own, and writes nothing.
/// Lookups are fastest if `memory` starts on a 128-byte boundary and lies on huge pages.
ROWPOOL_COMPILED result<mutable_table_view> place_table(std::span<std::byte> memory,
                                                        std::int64_t rows, std::int64_t width,
                                                        const row_layout& layout,
                                                        const table_options& options = {});

/// A table that owns its rows: aligned, and on huge pages where the system has them. Moving it
/// keeps its views valid. Any thread may destroy it, once no call is using its rows.
class table {
 public:
  /// A table with no rows.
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
  ROWPOOL_COMPILED static result<table> zeros(std::int64_t rows, std::int64_t width,
                                              const row_layout& layout,
                                              const table_options& options = {});

  /// A table of zeros on the executor's device. On CUDA it waits for the stream.
  ROWPOOL_COMPILED static result<table> zeros(const any_executor& exec, std::int64_t rows,
                                              std::int64_t width, const row_layout& layout,
                                              const table_options& options = {});

  /// Views last as long as the table's rows, so a temporary table gives none.
  [[nodiscard]] table_view view() const& { return view_; }
  [[nodiscard]] table_view view() const&& = delete;
  /// The same, for writing.
  [[nodiscard]] mutable_table_view mutable_view() & { return view_; }

 private:
  friend struct detail::internals;

  table(detail::shared_bytes memory, const mutable_table_view& placed)
      : memory_(std::move(memory)), view_(placed) {}

  detail::shared_bytes memory_;
  mutable_table_view view_;
};

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/tables/detail/table.ipp>
#endif
