#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <rowpool/ops/detail/element_type.hpp>

namespace rowpool::ops::detail {

struct regrouping_state {
  struct place {
    std::size_t matrix;
    std::int64_t column;
  };
  struct block {
    place source;
    std::int64_t width;
    std::vector<place> copies{};
  };
  struct move {
    place to;
    std::size_t block;
  };

  std::vector<std::int64_t> input_widths;
  std::vector<std::int64_t> output_widths;
  std::vector<block> blocks;
  std::vector<move> moves;
};

}  // namespace rowpool::ops::detail
