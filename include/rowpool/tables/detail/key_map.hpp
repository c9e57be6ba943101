#pragma once

// Buckets of keys in host memory that can be changed: a map from any 64-bit key to a number below
// 2^32 - 1.

#include <algorithm>
#include <cstdint>

#include <rowpool/core/detail/pages.hpp>
#include <rowpool/formats/detail/key_buckets.hpp>

namespace rowpool::detail {

class key_map {
 public:
  /// An empty map with so many buckets, or at least one.
  static result<key_map> with_buckets(std::int64_t count) {
    key_map made;
    made.count_ = std::max<std::int64_t>(count, 1);
    const result<shared_bytes> memory = allocate_on_host(to_size(made.bytes()), true);
    ROWPOOL_TRY(about(memory.status(), "an index of keys"));
    made.memory_ = *memory;
    return made;
  }

  /// An empty map that takes `keys` at 20 bytes each, which leaves room for a quarter more.
  static result<key_map> with_room_for(std::int64_t keys) {
    return with_buckets(ceil_div(5 * keys, 16));
  }

  /// Whether so many keys would make searches long.
  [[nodiscard]] bool is_too_small_for(std::int64_t keys) const {
    return keys > key_bucket<>::mean_keys * count_;
  }

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t bytes() const { return count_ * key_bucket<>::bytes; }
  [[nodiscard]] const shared_bytes& memory() const { return memory_; }

  [[nodiscard]] key_buckets buckets(const bucket_patch* patch = nullptr) const {
    return {open(0).first, count_, patch};
  }
  [[nodiscard]] key_bucket<std::int64_t> open(std::uint32_t place) const {
    return {reinterpret_cast<std::int64_t*>(memory_.get()) +
            std::int64_t{place} * key_bucket<>::words};
  }

  /// -1 if the key is absent.
  [[nodiscard]] std::int64_t find(std::int64_t key) const {
    return count_ > 0 ? buckets().row_of(key) : -1;
  }

  /// The key must be absent, and there must be room.
  void add(std::int64_t key, std::int64_t value) {
    buckets().add(key, value, [this](std::uint32_t place) { return open(place); });
    ++size_;
  }

  void add_all(const key_buckets& from) {
    from.for_each([this](std::int64_t key, std::int64_t value) { add(key, value); });
  }

  /// Adds a key or replaces its value, and grows as needed.
  status assign(std::int64_t key, std::int64_t value) {
    if (const auto found = count_ > 0 ? buckets().find(key) : key_buckets::finding{-1, 0};
        found.row >= 0) {
      open(found.place).set(open(found.place).slot_of(key), key, value);
      return {};
    }
    if (is_too_small_for(size_ + 1)) {
      result<key_map> larger = with_buckets(2 * count_);
      ROWPOOL_TRY(larger.status());
      larger->add_all(buckets());
      *this = *larger;
    }
    add(key, value);
    return {};
  }

 private:
  shared_bytes memory_;  ///< Copies of the map share it.
  std::int64_t count_ = 0;
  std::int64_t size_ = 0;
};

}  // namespace rowpool::detail
