#include "src/storage/file/catalog.hpp"

#include <algorithm>
#include <future>
#include <map>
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

status catalog::advance(const std::shared_ptr<const directory>& folder, const manifest& commit,
                        bool direct) {
  struct news {
    std::size_t slot;
    std::shared_ptr<const segment> file;
    segment::stretch part;
    std::future<result<std::vector<summary>>> summaries{};
  };
  std::map<std::int64_t, std::size_t> known;
  for (const std::size_t slot : oldest_first()) {
    known.emplace(slots_[slot].file->number(), slot);
  }
  std::vector<news> all;
  for (const manifest::segment& each : commit.segments) {
    const auto old = known.find(each.number);
    const result<std::size_t> slot =
        old != known.end()
            ? old->second
            : add(std::make_shared<const segment>(folder, each.number, commit.identity, direct), 0);
    ROWPOOL_TRY(slot.status());
    listing& own = slots_[*slot];
    if (each.bytes < own.bytes || each.bytes % block_bytes != 0) {
      return fail(errc::bad_file, folder->path().string(), ": it is damaged: a segment has ",
                  each.bytes, " bytes");
    }
    if (each.bytes > own.bytes) {
      // A writer replaces a file that a copy of the folder links to, before it appends.
      own.file->contents().close();
      all.push_back({*slot, own.file, {std::exchange(own.bytes, each.bytes), each.bytes}});
    }
  }

  // Other threads read the next segments' summaries while this one fills the index.
  const std::size_t lead = std::min<std::size_t>(4, open_file_budget());
  for (std::size_t i = 0, asked = 0; i < all.size(); ++i) {
    for (; asked < std::min(i + lead, all.size()); ++asked) {
      news& next = all[asked];
      next.summaries =
          std::async(asked > i ? std::launch::async | std::launch::deferred : std::launch::deferred,
                     [&] { return next.file->summaries(commit.schema, next.part); });
    }
    news& own = all[i];
    const auto found = own.summaries.get();
    ROWPOOL_TRY(found.status());
    slots_[own.slot].has_summaries = !found->empty();
    ROWPOOL_TRY(
        own.file->list(commit.schema, own.part, *found, [&](std::span<const listed_entry> some) {
          if (!some.empty() && some.back().offset >= slot_places_ * entry_alignment) {
            return fail(errc::bad_file, own.file->contents().path().string(),
                        ": it is damaged: it has entries beyond the size of a segment");
          }
          apply(own.slot, some);
          return status{};
        }));
  }
  drop_all_but(commit);
  return {};
}

/// A row that is still in a segment which has gone was erased, by an entry that has gone too.
void catalog::drop_all_but(const manifest& commit) {
  bool has_strays = false;
  for (const std::size_t slot : oldest_first()) {
    if (!std::ranges::binary_search(commit.segments, slots_[slot].file->number(), {},
                                    &manifest::segment::number)) {
      has_strays = has_strays || slots_[slot].live_bytes > 0;
      drop(slot);
    }
  }
  for (std::size_t t = 0; has_strays && t < indexes_.size(); ++t) {
    id_index& rows = indexes_[t];
    const std::vector<std::int64_t> ids = rows.ids();
    for_each_id(rows, ids, [&](std::size_t i) {
      if (!slots_[location_of(rows.find(ids[i])).slot].file) {
        rows.erase(ids[i]);
      }
    });
  }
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

void catalog::apply(std::size_t slot, std::span<const listed_entry> newest,
                    id_index::held_lock held) {
  constexpr std::size_t ahead = 16;
  listing& holder = slots_[slot];
  for (std::size_t i = 0; i < newest.size(); ++i) {
    if (i + ahead < newest.size()) {
      index(newest[i + ahead].table).prefetch(newest[i + ahead].id);
    }
    const listed_entry& each = newest[i];
    id_index& rows = indexes_.data()[each.table];
    const std::int64_t bytes = entry_bytes_.data()[each.table] + summary::bytes_an_entry;
    const std::int64_t place =
        static_cast<std::int64_t>(slot) * slot_places_ + each.offset / entry_alignment;
    const std::int64_t before =
        each.erases ? rows.erase(each.id, held) : rows.assign(each.id, place, held);
    holder.erasure_bytes += each.erases ? header_bytes + summary::bytes_an_entry : 0;
    holder.live_bytes += each.erases ? 0 : bytes;
    if (before != id_index::nowhere) {
      slots_[location_of(before).slot].live_bytes -= bytes;
    }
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

std::int64_t catalog::entry_bytes(std::size_t tables) const {
  std::int64_t sum = 0;
  for (std::size_t t = 0; t < tables; ++t) {
    sum += indexes_[t].size() * entry_bytes_[t];
  }
  return sum;
}

}  // namespace rowpool::storage::detail
