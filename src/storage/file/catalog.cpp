#include "src/storage/file/catalog.hpp"

#include <algorithm>
#include <numeric>

#include <rowpool/storage/detail/checks.hpp>

namespace rowpool::storage::detail {

catalog::catalog(const schema& tables, std::int64_t segment_bytes)
    : slot_places_(round_up(std::max(segment_bytes, largest_entry(tables)), block_bytes) /
                   entry_alignment) {
  for (int t = 0; t <= std::ssize(tables.tables); ++t) {
    indexes_.emplace_back(most_ids_of(tables, t));
    entry_bytes_.push_back(entry::bytes_for(spec_of(tables, t).record_bytes()));
  }
}

result<catalog> catalog::replay(const std::shared_ptr<const directory>& folder,
                                const manifest& commit, bool direct) {
  catalog made(commit.schema, commit.segment_bytes);
  for (const manifest::segment& each : commit.segments) {
    if (!(each.bytes >= 0 && each.bytes % block_bytes == 0 &&
          each.bytes <= made.slot_places_ * entry_alignment)) {
      return fail(errc::bad_file, folder->path().string(), ": it is damaged: a segment has ",
                  each.bytes, " bytes");
    }
    const auto source =
        std::make_shared<const segment>(folder, each.number, commit.identity, direct);
    const result<std::size_t> slot = made.add(source, each.bytes);
    ROWPOOL_TRY(slot.status());
    ROWPOOL_TRY(
        source->scan(commit.schema, each.bytes, [&](std::span<const segment::placed> found) {
          for (const segment::placed& next : found) {
            made.index(next.entry.table).prefetch(next.entry.id);
          }
          for (const segment::placed& next : found) {
            made.apply(next.entry, {*slot, next.offset});
          }
          return status{};
        }));
  }
  return made;
}

catalog catalog::share() {
  catalog copy = *this;
  std::ranges::transform(indexes_, copy.indexes_.begin(), &id_index::share);
  return copy;
}

result<std::size_t> catalog::add(std::shared_ptr<const segment> file, std::int64_t bytes) {
  std::size_t& slot = first_free_slot_;
  while (slot < slots_.size() && slots_[slot].file) {
    ++slot;
  }
  if (static_cast<std::int64_t>(slot + 1) * slot_places_ > id_index::places) {
    return fail(errc::io_error, file->contents().path().string(),
                ": a store cannot have more than 8 TiB of segments");
  }
  slots_.resize(std::max(slots_.size(), slot + 1));
  slots_[slot] = {std::move(file), bytes};
  return slot;
}

void catalog::drop(std::size_t slot) {
  slots_[slot] = {};
  first_free_slot_ = std::min(first_free_slot_, slot);
}

void catalog::apply(const entry& newest, location where) {
  id_index& rows = indexes_.data()[newest.table];
  listing& holder = slots_[where.slot];
  const std::int64_t place =
      static_cast<std::int64_t>(where.slot) * slot_places_ + where.offset / entry_alignment;
  const std::int64_t before =
      newest.record.empty() ? rows.erase(newest.id) : rows.assign(newest.id, place);
  (newest.record.empty() ? holder.erasure_bytes : holder.live_bytes) += newest.bytes();
  if (before != id_index::nowhere) {
    slots_[location_of(before).slot].live_bytes -= entry_bytes_.data()[newest.table];
  }
}

catalog::location catalog::location_of(std::int64_t place) const {
  return {to_size(place / slot_places_), place % slot_places_ * entry_alignment};
}

std::optional<catalog::location> catalog::find(int table, std::int64_t id) const {
  const std::int64_t place = index(table).find(id);
  return place != id_index::nowhere ? std::optional(location_of(place)) : std::nullopt;
}

std::vector<std::size_t> catalog::oldest_first() const {
  std::vector<std::size_t> used(slots_.size());
  std::iota(used.begin(), used.end(), std::size_t{0});
  std::erase_if(used, [&](std::size_t slot) { return !slots_[slot].file; });
  std::ranges::sort(used, {}, [&](std::size_t slot) { return slots_[slot].file->number(); });
  return used;
}

std::int64_t catalog::total(std::int64_t listing::*which) const {
  return std::accumulate(slots_.begin(), slots_.end(), std::int64_t{0},
                         [&](std::int64_t sum, const listing& each) { return sum + each.*which; });
}

}  // namespace rowpool::storage::detail
