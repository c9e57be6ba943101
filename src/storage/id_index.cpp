#include "src/storage/id_index.hpp"

#include <algorithm>
#include <bit>
#include <thread>
#include <utility>

namespace rowpool::storage::detail {
namespace {

/// 0 only for -1, since `scramble` is one to one and keeps only 0 in place.
std::uint64_t tag_of(std::int64_t id) {
  return rowpool::detail::scramble(~static_cast<std::uint64_t>(id));
}

/// Undoes it, with the inverses of its multipliers.
std::int64_t id_of(std::uint64_t tag) {
  tag = (tag ^ (tag >> 33)) * 0x9CB4'B2F8'1293'37DBU;
  tag = (tag ^ (tag >> 33)) * 0x4F74'430C'22A5'4005U;
  return static_cast<std::int64_t>(~(tag ^ (tag >> 33)));
}

std::uint32_t home_of(std::uint64_t tag, std::uint32_t homes) {
  return static_cast<std::uint32_t>((tag >> 32) * homes >> 32);
}

// A shard is rebuilt 68% full when it is over 88% or under 60%: so at most 22 bytes an id.
constexpr double fullest = 0.88;
constexpr double rebuilt = 0.68;
constexpr double emptiest = 0.6;
constexpr std::uint32_t spare_slots = 4;

}  // namespace

id_index::id_index(std::int64_t most_ids)
    : shards_(std::bit_floor(
          static_cast<std::size_t>(std::clamp<std::int64_t>(most_ids >> 12, 1, 256)))) {
  for (shard& each : shards_) {
    each = rebuilt_from(each);
  }
}

id_index id_index::share() {
  for (shard& each : shards_) {
    each.shared = true;
  }
  return *this;
}

id_index::slot* id_index::search(const shard& within, std::uint64_t tag) {
  slot* at = within.slots.get() + home_of(tag, within.homes);
  // An empty slot's tag wraps round to the largest.
  while (at->tag - 1 < tag - 1) {
    ++at;
  }
  return at;
}

/// The tags are in order, so this reads and writes straight through.
id_index::shard id_index::rebuilt_from(const shard& old) {
  const auto homes = static_cast<std::uint32_t>(old.size / rebuilt) + 1;
  const std::span<const slot> from(old.slots.get(), old.capacity);
  std::uint32_t end = 0;
  for (const slot& each : from) {
    end = each.tag != 0 ? std::max(end, home_of(each.tag, homes)) + 1 : end;
  }
  const std::uint32_t capacity = std::max(end, homes) + spare_slots + std::min(old.size / 64, 256U);
  shard made{std::make_shared<slot[]>(capacity), homes, capacity, old.size, false};
  std::uint32_t next = 0;
  for (const slot& each : from) {
    // An empty slot is copied too, onto one that is still empty, which spares a branch.
    next = std::max(next, home_of(each.tag, homes));
    made.slots[next] = each;
    next += each.tag != 0 ? 1 : 0;
  }
  return made;
}

void id_index::rebuild(shard& own, held_lock held) {
  if (held != nullptr) {
    held->unlock();
  }
  shard made = rebuilt_from(own);
  if (held != nullptr) {
    held->lock();
  }
  own = std::move(made);
}

void id_index::prefetch(std::int64_t id) const {
  const std::uint64_t tag = tag_of(id);
  const shard& own = shards_[shard_of(tag)];
  const auto* first = reinterpret_cast<const char*>(own.slots.get() + home_of(tag, own.homes));
  __builtin_prefetch(first);
  __builtin_prefetch(first + (spare_slots + 1) * sizeof(slot) - 1);
}

std::int64_t id_index::find(std::int64_t id) const {
  if (id == -1) [[unlikely]] {
    return place_of_minus_one_;
  }
  const std::uint64_t tag = tag_of(id);
  const slot* at = search(shards_[shard_of(tag)], tag);
  return at->tag == tag ? at->place() : nowhere;
}

std::int64_t id_index::assign(std::int64_t id, std::int64_t place, held_lock held) {
  if (id == -1) [[unlikely]] {
    size_ += (place != nowhere ? 1 : 0) - (place_of_minus_one_ != nowhere ? 1 : 0);
    return std::exchange(place_of_minus_one_, place);
  }
  const std::uint64_t tag = tag_of(id);
  shard& own = shards_[shard_of(tag)];
  if (own.shared || own.size > fullest * own.homes || own.slots[own.capacity - 2].tag != 0) {
    rebuild(own, held);
  }
  slot* at = search(own, tag);
  const std::int64_t before = at->tag == tag ? at->place() : nowhere;
  if (before == nowhere) {
    slot* gap = at;
    while (gap->tag != 0) {
      ++gap;
    }
    std::copy_backward(at, gap, gap + 1);
    ++own.size;
    ++size_;
  }
  *at = {tag, static_cast<std::uint32_t>(place), static_cast<std::uint8_t>(place >> 32)};
  return before;
}

std::int64_t id_index::erase(std::int64_t id, held_lock held) {
  const std::int64_t before = find(id);
  if (before == nowhere || id == -1) {
    return id == -1 ? assign(id, nowhere) : before;
  }
  const std::uint64_t tag = tag_of(id);
  shard& own = shards_[shard_of(tag)];
  if (own.shared || own.size < emptiest * own.homes) {
    rebuild(own, held);
  }
  slot* at = search(own, tag);
  for (; at[1].tag != 0 && own.slots.get() + home_of(at[1].tag, own.homes) <= at; ++at) {
    at[0] = at[1];
  }
  *at = {};
  --own.size;
  --size_;
  return before;
}

std::vector<std::int64_t> id_index::ids(held_lock held) const {
  std::vector<std::int64_t> all;
  all.reserve(static_cast<std::size_t>(size_));
  if (place_of_minus_one_ != nowhere) {
    all.push_back(-1);
  }
  for (const shard& each : shards_) {
    for (const slot& own : std::span(each.slots.get(), each.capacity)) {
      if (own.tag != 0) {
        all.push_back(id_of(own.tag));
      }
    }
    if (held != nullptr) {
      held->unlock();
      std::this_thread::yield();
      held->lock();
    }
  }
  return all;
}

std::int64_t id_index::bytes() const {
  std::size_t total = 0;
  for (const shard& each : shards_) {
    total += sizeof each + each.capacity * sizeof(slot);
  }
  return static_cast<std::int64_t>(total);
}

}  // namespace rowpool::storage::detail
