#pragma once

// The columns and lines that flags name, as in "3,15-40" or "2-". Failures throw `error`.

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>
#include <vector>

#include "src/logs/errors.hpp"

namespace rowpool::bench {

/// Positions from 0, for numbers from 1.
struct number_range {
  static constexpr std::size_t open_end = std::numeric_limits<std::size_t>::max();

  std::size_t first;
  std::size_t end;

  /// `what` is "column" or "line".
  static number_range parse(std::string_view item, std::string_view what) {
    const auto number_in = [&](std::string_view digits) {
      std::size_t number = 0;
      const auto read = std::from_chars(digits.data(), digits.data() + digits.size(), number);
      if (std::cmp_not_equal(read.ptr - digits.data(), digits.size()) || number == 0) {
        refuse("'{}' is no {}: numbers count from 1, and ranges look like 15-40 or 2-", item, what);
      }
      return number;
    };
    const std::size_t dash = item.find('-');
    const std::size_t first = number_in(item.substr(0, dash));
    const std::size_t last = dash == std::string_view::npos ? first
                             : dash + 1 == item.size()      ? open_end
                                                            : number_in(item.substr(dash + 1));
    if (last < first) {
      refuse("the {}s '{}' run backwards", what, item);
    }
    return {first - 1, last};
  }

  [[nodiscard]] bool has(std::size_t position) const { return position >= first && position < end; }
};

class line_set {
 public:
  line_set() = default;
  explicit line_set(std::string_view list) {
    while (!list.empty()) {
      const std::string_view item = list.substr(0, list.find(','));
      ranges_.push_back(number_range::parse(item, "line"));
      list.remove_prefix(std::min(item.size() + 1, list.size()));
    }
  }

  /// Lines count from 1.
  [[nodiscard]] bool has(std::int64_t line) const {
    return std::ranges::any_of(ranges_, [&](const number_range& each) {
      return each.has(static_cast<std::size_t>(line - 1));
    });
  }

 private:
  std::vector<number_range> ranges_;
};

}  // namespace rowpool::bench
