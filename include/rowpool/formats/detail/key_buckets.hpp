#pragma once

// The entries of a `key_index`: buckets of one cache line. docs/files.md gives their layout, which
// stored tables depend on.

#include <cstdint>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/index_span.hpp>

namespace rowpool::detail {

/// Five keys, and then six fields of 32 bits: each key's row plus 1, and a filter of the keys that
/// found the bucket full and went on to the next. Slots fill in order, and zeros are an empty
/// bucket.
template <class Word = const std::int64_t>
struct key_bucket {
  static constexpr int slots = 5;
  static constexpr int words = 8;
  /// As built, which makes 16 bytes a key.
  static constexpr int mean_keys = 4;

  Word* first;

  /// -1 for an empty slot.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t row(int slot) const {
    return std::int64_t{field(slot)} - 1;
  }

  /// -1 if the key is not here.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t row_of(std::int64_t key) const {
    // Without a branch, since no processor can predict the slot.
    int slot = slots;
    for (int i = slots - 1; i >= 0; --i) {
      slot = first[i] == key ? i : slot;
    }
    return slot < slots ? row(slot) : -1;
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE bool may_have_passed(std::uint64_t hash) const {
    return (field(slots) >> hash % 32 & 1U) != 0;
  }

  /// Returns false if the bucket is full, and then notes that the key has passed it.
  [[nodiscard]] bool add(std::int64_t key, std::uint64_t hash, std::int64_t its_row) const {
    int slot = 0;
    while (slot < slots && row(slot) >= 0) {
      ++slot;
    }
    if (slot < slots) {
      first[slot] = key;
    }
    const auto bits =
        static_cast<std::uint64_t>(slot < slots ? its_row + 1 : std::int64_t{1} << hash % 32);
    first[slots + slot / 2] |= static_cast<std::int64_t>(bits << slot % 2 * 32);
    return slot < slots;
  }

 private:
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t field(int number) const {
    return static_cast<std::uint32_t>(static_cast<std::uint64_t>(first[slots + number / 2]) >>
                                      number % 2 * 32);
  }
};

template <class Word = const std::int64_t>
class key_buckets {
 public:
  using bucket = key_bucket<Word>;

  static constexpr std::int64_t most_keys = 0xFFFF'FFFF;

  ROWPOOL_HOST_DEVICE key_buckets(Word* first, std::int64_t words)
      : first_(first),
        count_(static_cast<std::uint32_t>(static_cast<std::uint64_t>(words) / bucket::words)) {}
  ROWPOOL_HOST_DEVICE explicit key_buckets(const index_span& entries)
      : key_buckets(static_cast<Word*>(entries.data()), entries.size()) {}

  /// The first bucket that a search reads.
  [[nodiscard]] ROWPOOL_HOST_DEVICE bucket home_of(std::int64_t key) const {
    return at(home(hash_of(key)));
  }

  /// -1 if the key is absent. It ends after one round, even if a file's filters are damaged.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t row_of(std::int64_t key) const {
    const std::uint64_t hash = hash_of(key);
    std::uint32_t place = home(hash);
    ROWPOOL_ROLLED
    do {
      if (const std::int64_t row = at(place).row_of(key);
          row >= 0 || !at(place).may_have_passed(hash)) [[likely]] {
        return row;
      }
      place = after(place);
    } while (place != home(hash));
    return -1;
  }

  /// The key must be absent, and a slot free.
  void add(std::int64_t key, std::int64_t row) const {
    const std::uint64_t hash = hash_of(key);
    for (std::uint32_t place = home(hash); !at(place).add(key, hash, row);) {
      place = after(place);
    }
  }

  /// Calls `visit(key, row)` for each key, in no useful order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::uint32_t place = 0; place < count_; ++place) {
      for (int slot = 0; slot < bucket::slots && at(place).row(slot) >= 0; ++slot) {
        visit(at(place).first[slot], at(place).row(slot));
      }
    }
  }

 private:
  ROWPOOL_HOST_DEVICE static std::uint64_t hash_of(std::int64_t key) {
    return scramble(static_cast<std::uint64_t>(key));
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t home(std::uint64_t hash) const {
    return static_cast<std::uint32_t>((hash >> 32) * count_ >> 32);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t after(std::uint32_t place) const {
    return place + 1 == count_ ? 0 : place + 1;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE bucket at(std::uint32_t place) const {
    return {first_ + std::int64_t{place} * bucket::words};
  }

  Word* first_;
  std::uint32_t count_;
};

}  // namespace rowpool::detail
