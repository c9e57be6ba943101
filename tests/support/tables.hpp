#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include <rowpool/rowpool.hpp>

namespace rowpool::test {

/// Five rows of four, with the value 10 * row + column.
table_view tens();

/// Every format, with every placement and type of scales, and FP8 in several configurations.
const std::vector<row_layout>& all_layouts();

/// Those that can be converted to, and of those the ones that take any width.
const std::vector<row_layout>& writable_layouts();
const std::vector<row_layout>& any_width_layouts();

/// The least width from `width` on that a layout takes.
inline std::int64_t width_for(const row_layout& layout, std::int64_t width) {
  return detail::round_up(width, block_width(layout.format));
}

/// Encodes values, saturating. A read-only format gets rows that follow from them, and are like
/// them in size.
void fill(const mutable_table_view& to, std::span<const float> values);
table encoded(std::span<const float> values, std::int64_t width, const row_layout& layout,
              const table_options& options = {});

/// The same numbers with any standard library.
class dice {
 public:
  explicit dice(std::uint64_t seed) : engine_(seed) {}

  /// From `low` to `high`, both included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(std::int64_t chances) { return between(1, chances) == 1; }

  /// In [-1, 1].
  float real() { return static_cast<float>(between(-(1 << 23), 1 << 23)) * 0x1p-23F; }
  std::vector<float> reals(std::int64_t count);

  template <class Range>
  auto pick(const Range& choices) {
    return std::data(choices)[between(0, std::ssize(choices) - 1)];
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return pick(std::span(choices));
  }

 private:
  std::mt19937_64 engine_;
};

/// A table in memory that ends with its last byte, so that a sanitizer sees any read beyond it.
class tight_table {
 public:
  /// `offset` misaligns the first row, and `padding` follows each but the last.
  tight_table(std::int64_t rows, std::int64_t width, const row_layout& layout,
              std::int64_t offset = 0, std::int64_t padding = 0);
  tight_table(tight_table&&) = default;

  [[nodiscard]] const mutable_table_view& view() const { return view_; }

 private:
  std::vector<std::byte> rows_;
  std::vector<std::byte> scales_;
  std::vector<std::byte> biases_;
  mutable_table_view view_;
};

/// Each row's codes, scale and bias, whatever the placement.
std::vector<std::byte> contents_of(const table_view& table);

std::vector<float> decoded(const table_view& table);

}  // namespace rowpool::test
