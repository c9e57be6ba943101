#pragma once

// The row of an unknown id under `unknown_id::shared_rows`, which is how TorchRec's zero-collision
// hashing treats its misses. docs/files.md gives the words of the rule.

#include <cstdint>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/formats/remap.hpp>

namespace rowpool::detail {

/// Both halves of MurmurHash3_x64_128, with seed 0, of a word followed by a word of zeros.
ROWPOOL_HOST_DEVICE inline std::uint64_t murmur_of_word(std::uint64_t word) {
  word *= 0x87C3'7B91'1142'53D5U;
  word = (word << 31 | word >> 33) * 0x4CF5'AD43'2745'937FU;
  std::uint64_t low = 5 * (word << 27 | word >> 37) + 0x52DC'E729U;
  std::uint64_t high = (5 * low + 0x3849'5AB5U) ^ 16U;
  low = (low ^ 16U) + high;
  high = scramble(high + low);
  low = scramble(low) + high;
  return low ^ (high + low);
}

/// A rule that makes no sense gives a row that no table has.
ROWPOOL_HOST_DEVICE inline std::int64_t shared_row(const row_remap& keys, std::int64_t id) {
  constexpr std::int64_t head_words = 3;
  const std::int64_t words = 8 * std::int64_t{keys.rule_lines};
  const std::int64_t* rule =
      static_cast<const std::int64_t*>(keys.entries.data()) + keys.entries.size() - words;
  const std::int64_t segments = rule[0];
  const std::int64_t block = rule[1];
  if (segments < 1 || segments > (words - head_words) >> 1 || block < 0) {
    return int64_max;
  }
  const auto bits = static_cast<std::uint64_t>(id);
  const auto count = static_cast<std::uint64_t>(segments);
  std::uint64_t segment = 0;
  std::uint64_t stripped = 0;
  if (block > 0) {
    segment = bits / static_cast<std::uint64_t>(block);
    stripped = bits - segment * static_cast<std::uint64_t>(block);
    segment = segment < count ? segment : bits % count;
  } else {
    // The quotient is rounded down, as PyTorch's is.
    stripped = id < 0 ? ~(~bits / count) : bits / count;
    segment = bits - stripped * count;
  }
  const std::uint64_t hash = murmur_of_word(rule[2] != 0 ? stripped : bits);
  const std::int64_t* range = rule + head_words + 2 * segment;
  return range[0] < 0 || range[1] < 1 || range[0] > int64_max - range[1]
             ? int64_max
             : range[0] + static_cast<std::int64_t>(hash % static_cast<std::uint64_t>(range[1]));
}

}  // namespace rowpool::detail
