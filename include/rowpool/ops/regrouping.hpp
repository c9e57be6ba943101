#pragma once

// Which blocks of columns go where. Making one allocates; it belongs to no device, and threads may
// share it.

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <rowpool/formats/detail/table_checks.hpp>

namespace rowpool::ops {

/// Some consecutive columns of an input, with a name.
struct keyed_block {
  std::string key;
  std::int64_t width = 0;
};

/// A plan for `regroup`, from `make_regrouping` or `make_permutation`.
class regrouping {
 public:
  /// The columns of each input, and of each output.
  [[nodiscard]] std::span<const std::int64_t> input_widths() const { return input_widths_; }
  [[nodiscard]] std::span<const std::int64_t> output_widths() const { return output_widths_; }

  // Not part of the API.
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
  [[nodiscard]] std::span<const block> blocks() const { return blocks_; }
  [[nodiscard]] std::span<const move> moves() const { return moves_; }

 private:
  friend result<regrouping> make_regrouping(const std::vector<std::vector<keyed_block>>& inputs,
                                            const std::vector<std::vector<std::string>>& outputs);

  std::vector<std::int64_t> input_widths_;
  std::vector<std::int64_t> output_widths_;
  std::vector<block> blocks_;
  std::vector<move> moves_;
};

/// Each input has some blocks side by side. Each output has those of its keys, which may repeat or
/// be left out.
inline result<regrouping> make_regrouping(const std::vector<std::vector<keyed_block>>& inputs,
                                          const std::vector<std::vector<std::string>>& outputs) {
  constexpr std::int64_t widest = std::int64_t{1} << 32;
  regrouping made;
  std::map<std::string_view, std::size_t> numbers;
  for (const std::vector<keyed_block>& blocks : inputs) {
    std::int64_t& columns = made.input_widths_.emplace_back(0);
    for (const auto& [key, width] : blocks) {
      if (width < 0 || width > widest) {
        return detail::invalid("key '", key, "' has width ", width, "; expected from 0 to ",
                               widest);
      }
      if (!numbers.emplace(key, made.blocks_.size()).second) {
        return detail::invalid("key '", key, "' is in the inputs twice");
      }
      made.blocks_.push_back({{made.input_widths_.size() - 1, columns}, width});
      columns += width;
    }
  }
  for (const std::vector<std::string>& keys : outputs) {
    std::int64_t& columns = made.output_widths_.emplace_back(0);
    for (const std::string& key : keys) {
      const auto found = numbers.find(key);
      if (found == numbers.end()) {
        return detail::invalid("output ", made.output_widths_.size() - 1, " has the key '", key,
                               "', which no input has");
      }
      made.moves_.push_back({{made.output_widths_.size() - 1, columns}, found->second});
      made.blocks_[found->second].copies.push_back(made.moves_.back().to);
      columns += made.blocks_[found->second].width;
    }
  }
  return made;
}

/// One input with blocks of these `widths`, and one output whose block i is its block `permute[i]`.
/// Both are in host memory.
inline result<regrouping> make_permutation(index_span widths, index_span permute) {
  ROWPOOL_TRY(detail::check_array("widths", widths));
  ROWPOOL_TRY(detail::check_array("permute", permute));
  std::vector<keyed_block> blocks;
  std::vector<std::string> keys;
  blocks.reserve(detail::to_size(widths.size()));
  for (std::int64_t i = 0; i < widths.size(); ++i) {
    blocks.push_back({std::to_string(i), widths[i]});
  }
  for (std::int64_t i = 0; i < permute.size(); ++i) {
    if (permute[i] < 0 || permute[i] >= widths.size()) {
      return detail::fail(errc::index_out_of_range, "permute[", i, "] is ", permute[i],
                          "; there are ", widths.size(), " blocks");
    }
    keys.push_back(std::to_string(permute[i]));
  }
  return make_regrouping({blocks}, {keys});
}

}  // namespace rowpool::ops
