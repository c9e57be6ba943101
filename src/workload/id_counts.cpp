#include "src/workload/id_counts.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/detail/pages.hpp>

namespace rowpool::workload::detail {
namespace {

/// An open-addressed table, at most three quarters full. A slot is the top bits of a hash, so that
/// growing reads and writes in order.
class counter {
 public:
  struct slot {
    std::uint64_t hash;  ///< It stands for the id, since no two have the same.
    std::int64_t uses;   ///< 0 in an empty slot.
  };

  counter() { resize(10); }

  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&slots_[hash >> (64 - bits_)], 1); }

  void add(std::uint64_t hash) {
    slot& own = find(hash);
    own.hash = hash;
    if (own.uses++ == 0 && ++filled_ > slots_.size() / 4 * 3) {
      resize(bits_ + 1);
    }
  }

  [[nodiscard]] std::span<const slot> slots() const { return slots_; }

 private:
  slot& find(std::uint64_t hash) {
    std::size_t at = hash >> (64 - bits_);
    while (slots_[at].uses != 0 && slots_[at].hash != hash) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return slots_[at];
  }

  void resize(int bits) {
    const std::size_t size = std::size_t{1} << bits;
    const auto old_memory = std::exchange(
        memory_, rowpool::detail::allocate_on_host(size * sizeof(slot), true).value());
    bits_ = bits;
    for (const slot& each : std::exchange(slots_, {reinterpret_cast<slot*>(memory_.get()), size})) {
      if (each.uses != 0) {
        find(each.hash) = each;
      }
    }
  }

  rowpool::detail::shared_bytes memory_;
  std::span<slot> slots_;
  int bits_ = 0;
  std::size_t filled_ = 0;
};

}  // namespace

id_counts count_ids(index_span ids, std::int64_t last) {
  const auto hash_at = [&](std::int64_t i) {
    return rowpool::detail::scramble(static_cast<std::uint64_t>(ids[i]));
  };
  constexpr std::int64_t lookahead = 24;
  id_counts found;
  counter table;
  for (std::int64_t i = 0; i < ids.size(); ++i) {
    table.prefetch(hash_at(std::min(i + lookahead, ids.size() - 1)));
    if (ids[i] >= 0 && ids[i] <= last) {
      table.add(hash_at(i));
      found.largest = std::max(found.largest, ids[i]);
    }
  }
  std::array<std::int64_t, 256> rare{};
  for (const counter::slot& each : table.slots()) {
    ++(each.uses < std::ssize(rare) ? rare.data()[each.uses] : found.ids[each.uses]);
  }
  for (std::int64_t uses = 1; uses < std::ssize(rare); ++uses) {
    if (rare.data()[uses] > 0) {
      found.ids[uses] = rare.data()[uses];
    }
  }
  for (const auto& [uses, count] : found.ids) {
    found.uses += uses * count;
    found.distinct += count;
  }
  return found;
}

}  // namespace rowpool::workload::detail
