#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/core/detail/checks.hpp>
#include <rowpool/ops/regrouping.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

ROWPOOL_COMPILED result<regrouping> make_regrouping(
    const std::vector<std::vector<keyed_block>>& inputs,
    const std::vector<std::vector<std::string>>& outputs) {
  constexpr std::int64_t widest = std::int64_t{1} << 32;
  regrouping regrouped;
  detail::regrouping_state& made = detail::internals::state_of(regrouped);
  std::map<std::string_view, std::size_t> numbers;
  for (const std::vector<keyed_block>& blocks : inputs) {
    std::int64_t& columns = made.input_widths.emplace_back(0);
    for (const auto& [key, width] : blocks) {
      if (width < 0 || width > widest) {
        return detail::invalid("key '", key, "' has width ", width, "; expected from 0 to ",
                               widest);
      }
      if (!numbers.emplace(key, made.blocks.size()).second) {
        return detail::invalid("key '", key, "' is in the inputs twice");
      }
      made.blocks.push_back({{made.input_widths.size() - 1, columns}, width});
      columns += width;
    }
  }
  for (const std::vector<std::string>& keys : outputs) {
    std::int64_t& columns = made.output_widths.emplace_back(0);
    for (const std::string& key : keys) {
      const auto found = numbers.find(key);
      if (found == numbers.end()) {
        return detail::invalid("output ", made.output_widths.size() - 1, " has the key '", key,
                               "', which no input has");
      }
      made.moves.push_back({{made.output_widths.size() - 1, columns}, found->second});
      made.blocks[found->second].copies.push_back(made.moves.back().to);
      columns += made.blocks[found->second].width;
    }
  }
  return regrouped;
}

ROWPOOL_COMPILED result<regrouping> make_permutation(index_span widths, index_span permute) {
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
