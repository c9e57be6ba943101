#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// One end of a segment.
enum class side : std::uint8_t { start, end };

/// How segments meet a dense tensor, on every level.
struct sequence_ends {
  side keep = side::start;  ///< Of a segment that is too long.
  side pad = side::end;     ///< Of one that is too short.
};

/// One to five arrays of offsets, outermost first. Each indexes the segments of the next, and the
/// last the rows of some values. A single array converts to it, and so does `{outer, inner}`.
class jagged_offsets {
 public:
  static constexpr std::size_t max_levels = 5;

  template <std::convertible_to<index_span>... Level>
  jagged_offsets(const Level&... levels)
      : levels_{index_span(levels)...}, count_(sizeof...(Level)) {}

  /// Operators refuse too many.
  explicit jagged_offsets(std::span<const index_span> levels) : count_(levels.size()) {
    std::copy_n(levels.begin(), std::min(count_, max_levels), levels_.begin());
  }

  /// Returns a copy whose segments are cut and padded at other ends.
  [[nodiscard]] jagged_offsets with(const sequence_ends& chosen) const {
    jagged_offsets copy = *this;
    copy.ends_ = chosen;
    return copy;
  }

  /// Where its segments are cut and padded.
  [[nodiscard]] const sequence_ends& ends() const { return ends_; }
  /// The number of levels.
  [[nodiscard]] std::size_t size() const { return count_; }
  const index_span& operator[](std::size_t level) const { return levels_[level]; }

 private:
  std::array<index_span, max_levels> levels_{};
  std::size_t count_;
  sequence_ends ends_;
};

/// A number of any type. An integer keeps all its 64 bits.
class any_number {
 public:
  template <std::integral T = int>
  any_number(T value = 0)
      : real_(static_cast<double>(value)), integer_(static_cast<std::int64_t>(value)) {}
  any_number(double value) : real_(value) {}

  /// The nearest `double`.
  [[nodiscard]] double real() const { return real_; }
  /// The exact value, if it was given as an integer.
  [[nodiscard]] std::optional<std::int64_t> integer() const { return integer_; }

 private:
  double real_;
  std::optional<std::int64_t> integer_;
};

}  // namespace rowpool::ops
