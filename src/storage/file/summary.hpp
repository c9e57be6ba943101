#pragma once

// Says which entries a stretch of a segment has, so that opening need not read them.
// docs/store-format.md gives its bytes.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <rowpool/storage/schema.hpp>

namespace rowpool::storage::detail {

/// An entry without its record.
struct listed_entry {
  int table;
  bool erases;
  std::int64_t id;
  std::int64_t offset;

  /// 0 is the padding that ends a commit of version 1, and 1 a summary.
  [[nodiscard]] std::uint32_t kind() const {
    return 2 * static_cast<std::uint32_t>(table + 1) + (erases ? 1 : 0);
  }
  static listed_entry of_kind(std::uint32_t kind, std::int64_t id, std::int64_t offset) {
    return {static_cast<int>(kind / 2) - 1, kind % 2 == 1, id, offset};
  }

  /// Whether a store of these tables, with its journal, could have it.
  [[nodiscard]] bool fits(const schema& tables) const;
  [[nodiscard]] std::int64_t bytes(const schema& tables) const;
};

class summary {
 public:
  static constexpr std::uint32_t kind = 1;
  /// What it has around its runs, and the most that one more entry adds.
  static constexpr std::int64_t least_bytes = 40;
  static constexpr std::int64_t most_growth = 24;
  static constexpr std::int64_t most_bytes = std::int64_t{256} << 10;
  /// What one more entry of a run adds.
  static constexpr std::int64_t bytes_an_entry = 8;

  /// Where one lies in its segment.
  struct place {
    std::int64_t end = 0;
    std::int64_t bytes = 0;
  };

  /// An empty one, for the entries after another.
  explicit summary(place previous) : previous_(previous) {}

  /// Empty if the checked bytes of an entry, which lie at `own`, make no sense.
  static std::optional<summary> decode(const schema& tables, const std::byte* from, place own);
  /// Writes all but the header and the last word of an entry of so many `bytes`.
  void encode(std::byte* to, std::int64_t bytes) const;

  /// Entries come in the order of their offsets.
  void add(const listed_entry& next, std::int64_t bytes);
  void list(const schema& tables, std::vector<listed_entry>& to) const;

  [[nodiscard]] const place& previous() const { return previous_; }
  [[nodiscard]] std::int64_t bytes() const { return least_bytes + 8 * std::ssize(words_); }

  /// A shorter one is not worth a read of its own, so the next summary repeats it.
  [[nodiscard]] bool stands_alone() const { return words_.size() >= 512; }

 private:
  place previous_;
  /// Each run has its kind and its count, then its offset, and then its ids.
  std::vector<std::int64_t> words_;
  std::size_t last_run_ = 0;
  std::int64_t end_ = -1;  ///< Of the last entry.
};

}  // namespace rowpool::storage::detail
