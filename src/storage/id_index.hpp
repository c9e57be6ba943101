#pragma once

// Where each id's record is, in 13 bytes a slot.

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <rowpool/core/detail/bits.hpp>

namespace rowpool::storage::detail {

/// A hash map from ids to 40-bit places, in shards that are resized and copied one at a time: so
/// growing needs little memory beyond the map's own, and a copy shares all that has not changed.
/// A copy may be read by other threads while the original changes.
class id_index {
 public:
  static constexpr std::int64_t nowhere = -1;
  static constexpr std::int64_t places = std::int64_t{1} << 40;

  /// `most_ids` only decides the number of shards.
  explicit id_index(std::int64_t most_ids);

  /// Afterwards, either copies a shard before it changes it.
  [[nodiscard]] id_index share();

  void prefetch(std::int64_t id) const;
  [[nodiscard]] std::int64_t find(std::int64_t id) const;

  /// The lock that keeps readers and the one writer apart, if there is one. These calls let go of
  /// it for whatever takes long.
  using held_lock = std::unique_lock<std::mutex>*;

  /// Both return the place that the id had.
  std::int64_t assign(std::int64_t id, std::int64_t place, held_lock held = nullptr);
  std::int64_t erase(std::int64_t id, held_lock held = nullptr);

  [[nodiscard]] std::vector<std::int64_t> ids(held_lock held = nullptr) const;
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t bytes() const;

 private:
  struct [[gnu::packed]] slot {
    std::uint64_t tag;  ///< The id's hash, which is one to one. 0 marks an empty slot.
    std::uint32_t low;
    std::uint8_t high;

    [[nodiscard]] std::int64_t place() const { return std::int64_t{high} << 32 | low; }
  };

  /// Linear probing, with each run in the order of its tags.
  struct shard {
    std::shared_ptr<slot[]> slots;
    std::uint32_t homes = 0;     ///< The slots that a search may start in.
    std::uint32_t capacity = 0;  ///< With room after those, and one last slot that stays empty.
    std::uint32_t size = 0;
    bool shared = false;
  };

  [[nodiscard]] std::size_t shard_of(std::uint64_t tag) const { return tag & (shards_.size() - 1); }
  static slot* search(const shard& within, std::uint64_t tag);
  static shard rebuilt_from(const shard& old);
  static void rebuild(shard& own, held_lock held);

  std::vector<shard> shards_;
  std::int64_t size_ = 0;
  std::int64_t place_of_minus_one_ = nowhere;  ///< Its tag would mark an empty slot.
};

/// Calls `visit(i)` for each id, with the index prefetched ahead of it.
template <class Visit>
void for_each_id(const id_index& index, std::span<const std::int64_t> ids, const Visit& visit) {
  constexpr std::size_t ahead = 16;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (i + ahead < ids.size()) {
      index.prefetch(ids[i + ahead]);
    }
    visit(i);
  }
}

}  // namespace rowpool::storage::detail
