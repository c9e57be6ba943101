#pragma once

// The entries of a `key_index`: buckets of one cache line. docs/files.md gives their layout, which
// stored tables depend on.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/detail/slot_filter.hpp>
#include <rowpool/formats/remap.hpp>

namespace rowpool::detail {

/// Five keys, and then six fields of 32 bits: each key's row plus 1, and a filter of the keys that
/// found the bucket full and went on to the next. Slots fill in order, and zeros are an empty
/// bucket.
template <class Word = const std::int64_t>
struct key_bucket {
  static constexpr int slots = 5;
  static constexpr int words = 8;
  static constexpr std::int64_t bytes = 64;
  /// As built, which makes 16 bytes a key.
  static constexpr int mean_keys = 4;

  Word* first;

  /// -1 for an empty slot.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t row(int slot) const {
    return std::int64_t{field(slot)} - 1;
  }

  /// `slots` if no slot has the key. Key 0 also matches an empty slot.
  [[nodiscard]] int slot_of(std::int64_t key) const {
    return static_cast<int>(std::find(first, first + slots, key) - first);
  }

  /// -1 if the key is not here.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t row_of(std::int64_t key) const {
    // Without a branch, since no processor can predict the slot.
    std::uint32_t found = 0;
    for (int i = slots - 1; i >= 0; --i) {
      const std::uint32_t own = field(i);
      found = first[i] == key ? own : found;
    }
    return std::int64_t{found} - 1;
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE bool may_have_passed(std::uint64_t hash) const {
    return (field(slots) >> hash % 32 & 1U) != 0;
  }

  [[nodiscard]] int size() const {
    int filled = 0;
    for (int slot = 0; slot < slots; ++slot) {
      filled += field(slot) != 0 ? 1 : 0;
    }
    return filled;
  }

  void set(int slot, std::int64_t key, std::int64_t its_row) const {
    first[slot] = key;
    store(place_of(slot), static_cast<std::uint32_t>(its_row + 1));
  }

  void note_passed(std::uint64_t hash) const {
    store(place_of(slots), field(slots) | std::uint32_t{1} << hash % 32);
  }

  /// The filter stays, since the keys that have passed do.
  void erase(int slot) const {
    const int last = size() - 1;
    set(slot, first[last], row(last));
    set(last, 0, -1);
  }

 private:
  [[nodiscard]] auto* place_of(int number) const {
    using byte = std::conditional_t<std::is_const_v<Word>, const std::byte, std::byte>;
    return reinterpret_cast<byte*>(first + slots) + sizeof(std::uint32_t) * to_size(number);
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t field(int number) const {
#if defined(__CUDA_ARCH__)
    return reinterpret_cast<const std::uint32_t*>(first + slots)[number];
#else
    return load<std::uint32_t>(place_of(number));
#endif
  }
};

/// While some buckets are being rewritten, searches read copies of them. It is a hash map from a
/// bucket's place to its copy.
struct bucket_patch {
  struct entry {
    std::uint32_t place_after;  ///< The place plus 1, or 0 in a vacant entry.
    std::uint32_t copy;
  };

  const entry* entries;  ///< Some are always vacant.
  const std::int64_t* copies;
  std::uint32_t mask;  ///< The number of entries, less one.

  /// It follows the entries of a patch that lookups read.
  [[nodiscard]] slot_filter<> filter() const {
    return {reinterpret_cast<const std::byte*>(entries + mask + 1), mask};
  }

  /// The entry that has the place, or else the vacant one that would.
  [[nodiscard]] ROWPOOL_HOST_DEVICE const entry& find(std::uint32_t place) const {
    std::uint32_t slot = place;
    ROWPOOL_ROLLED
    while (entries[slot & mask].place_after != place + 1 && entries[slot & mask].place_after != 0) {
      ++slot;
    }
    return entries[slot & mask];
  }

  /// Keys have no limit on their ids, so a patched remapping keeps the address there, negated.
  [[nodiscard]] static row_remap attach(row_remap keys, const bucket_patch* patch) {
    keys.ids = -reinterpret_cast<std::intptr_t>(patch);
    return keys;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE static const bucket_patch* of(const row_remap& keys) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return keys.ids < 0 ? reinterpret_cast<const bucket_patch*>(-keys.ids) : nullptr;
  }
};

/// Searches buckets that it does not own.
class key_buckets {
 public:
  using bucket = key_bucket<>;

  static constexpr std::int64_t most_keys = 0xFFFF'FFFF;

  ROWPOOL_HOST_DEVICE key_buckets(const std::int64_t* first, std::int64_t count,
                                  const bucket_patch* patch = nullptr)
      : first_(first), patch_(patch), count_(static_cast<std::uint32_t>(count)) {}
  ROWPOOL_HOST_DEVICE explicit key_buckets(const row_remap& keys)
      : key_buckets(static_cast<const std::int64_t*>(keys.entries.data()),
                    (keys.entries.size() >> 3) - keys.rule_lines, bucket_patch::of(keys)) {}

  [[nodiscard]] ROWPOOL_HOST_DEVICE static std::uint64_t hash_of(std::int64_t key) {
    return scramble(static_cast<std::uint64_t>(key));
  }

  /// The place of the first bucket that a search reads.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t home(std::uint64_t hash) const {
    return static_cast<std::uint32_t>((hash >> 32) * count_ >> 32);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t after(std::uint32_t place) const {
    return place + 1 == count_ ? 0 : place + 1;
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE bucket unpatched(std::uint32_t place) const {
    return {first_ + std::int64_t{place} * bucket::words};
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE bucket at(std::uint32_t place) const {
    if (patch_ != nullptr) [[unlikely]] {
      if (const bucket_patch::entry found = patch_->find(place); found.place_after != 0) {
        return {patch_->copies + std::int64_t{found.copy} * bucket::words};
      }
    }
    return unpatched(place);
  }

  [[nodiscard]] const bucket_patch* patch() const { return patch_; }

  struct finding {
    std::int64_t row;     ///< -1 if the key is absent.
    std::uint32_t place;  ///< Of its bucket, if not.
  };

  /// It ends after one round, even if a file's filters are damaged.
  [[nodiscard]] ROWPOOL_HOST_DEVICE finding find(std::int64_t key) const {
    const std::uint64_t hash = hash_of(key);
    std::uint32_t place = home(hash);
    ROWPOOL_ROLLED
    do {
      const bucket here = at(place);
      if (const std::int64_t row = here.row_of(key); row >= 0 || !here.may_have_passed(hash))
          [[likely]] {
        return {row, place};
      }
      place = after(place);
    } while (place != home(hash));
    return {-1, place};
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t row_of(std::int64_t key) const {
    return find(key).row;
  }

  /// The key must be absent, and a slot free. `open(place)` gives a bucket to write.
  template <class Open>
  void add(std::int64_t key, std::int64_t row, const Open& open) const {
    const std::uint64_t hash = hash_of(key);
    std::uint32_t place = home(hash);
    for (; at(place).row(bucket::slots - 1) >= 0; place = after(place)) {
      if (!at(place).may_have_passed(hash)) {
        open(place).note_passed(hash);
      }
    }
    const auto last = open(place);
    last.set(last.size(), key, row);
  }

  /// Calls `visit(key, row)` for each key, in about the order of their hashes.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::uint32_t place = 0; place < count_; ++place) {
      const bucket here = at(place);
      for (int slot = 0; slot < bucket::slots && here.row(slot) >= 0; ++slot) {
        visit(here.first[slot], here.row(slot));
      }
    }
  }

  /// Calls `visit(i, keys[i])` for each key, with its first bucket fetched ahead.
  template <class Visit>
  void for_each_of(const index_span& keys, const Visit& visit) const {
    constexpr std::int64_t ahead = 16;
    for (std::int64_t i = 0; i < keys.size(); ++i) {
      if (i + ahead < keys.size()) {
        __builtin_prefetch(unpatched(home(hash_of(keys[i + ahead]))).first);
      }
      visit(i, keys[i]);
    }
  }

 private:
  const std::int64_t* first_;
  const bucket_patch* patch_;
  std::uint32_t count_;
};

}  // namespace rowpool::detail
