#include "src/storage/file/log_writer.hpp"

#include <algorithm>

namespace rowpool::storage::detail {

log_writer::log_writer(locked_folder folder, catalog& rows, manifest& last, bool direct)
    : folder_(std::move(folder)),
      rows_(rows),
      last_(last),
      direct_(direct),
      next_segment_(last.next_segment),
      tail_(folder_.device(), last.segment_bytes, largest_entry(last.schema)) {}

status log_writer::recover() {
  ROWPOOL_TRY(folder_.retire_all_but(last_));
  committed_bytes_ = rows_.total(&catalog::listing::bytes);
  if (const std::vector<std::size_t> slots = rows_.oldest_first(); !slots.empty()) {
    slot_ = slots.back();
    const catalog::listing& newest = rows_.at(slot_);
    ROWPOOL_TRY(folder_.device().truncate(newest.file->contents(), newest.bytes));
    tail_.start(newest.file, newest.bytes);
  }
  return {};
}

status log_writer::start_segment() {
  ROWPOOL_TRY(sync());
  ROWPOOL_TRY(folder_.create_segment(next_segment_));
  const auto made = segment::open(folder_.path(), next_segment_++, last_.identity, true, direct_);
  ROWPOOL_TRY(made.status());
  const result<std::size_t> slot = rows_.add(*made, 0);
  ROWPOOL_TRY(slot.status());
  slot_ = *slot;
  tail_.start(*made, 0);
  return {};
}

status log_writer::append(const entry& given) {
  if (tail_.current() == nullptr || tail_.end() + given.bytes() > last_.segment_bytes) {
    ROWPOOL_TRY(start_segment());
  }
  const result<std::int64_t> offset = tail_.append(given);
  ROWPOOL_TRY(offset.status());
  rows_.apply(given, {slot_, *offset});
  rows_.resize(slot_, tail_.end());
  return {};
}

status log_writer::sync() {
  if (tail_.current() != nullptr) {
    ROWPOOL_TRY(tail_.sync());
    rows_.resize(slot_, tail_.end());
  }
  return {};
}

status log_writer::publish(const commit_info& commit) {
  ROWPOOL_TRY(sync());
  manifest next = last_;
  next.commit = commit;
  next.next_segment = next_segment_;
  next.segments.clear();
  for (const std::size_t slot : rows_.oldest_first()) {
    next.segments.push_back({rows_.at(slot).file->number(), rows_.at(slot).bytes});
  }
  ROWPOOL_TRY(folder_.publish(next));
  last_ = std::move(next);
  committed_bytes_ = rows_.total(&catalog::listing::bytes);
  return folder_.sweep();
}

status log_writer::commit(const training_step& step) {
  const std::int64_t written = rows_.total(&catalog::listing::bytes) - committed_bytes_;
  for (const std::size_t slot : rows_.oldest_first()) {
    if (rows_.at(slot).live_bytes + rows_.at(slot).erasure_bytes == 0) {
      ROWPOOL_TRY(empty(slot));
    }
  }
  ROWPOOL_TRY(publish({last_.commit.number + 1, step}));
  return reclaim(written);
}

/// Leaves room for as much again as was `written`, within twice the live bytes. Each victim is
/// removed before the next is copied, so reclaiming needs one segment more.
status log_writer::reclaim(std::int64_t written) {
  const std::int64_t live = rows_.total(&catalog::listing::live_bytes);
  const std::int64_t budget =
      std::max(2 * live - written, live + live / 8) + last_.segment_bytes / 2;
  const std::int64_t newest = next_segment_ - 1;
  while (const std::optional<std::size_t> victim = choose_victim(budget, newest)) {
    ROWPOOL_TRY(empty(*victim));
    ROWPOOL_TRY(publish(last_.commit));
  }
  return {};
}

/// The segment with the largest share of dead bytes. An erasure can go only once no older segment
/// might hold its row; so where there is little else to gain, it is the oldest one.
std::optional<std::size_t> log_writer::choose_victim(std::int64_t budget,
                                                     std::int64_t newest) const {
  std::vector<std::size_t> slots = rows_.oldest_first();
  std::erase_if(slots, [&](std::size_t slot) { return rows_.at(slot).file->number() > newest; });
  if (slots.empty() || committed_bytes_ <= budget) {
    return std::nullopt;
  }
  const auto dead_share = [&](std::size_t slot) {
    const catalog::listing& each = rows_.at(slot);
    const std::int64_t kept = each.live_bytes + (slot == slots[0] ? 0 : each.erasure_bytes);
    return 1 - static_cast<double>(kept) / static_cast<double>(each.bytes);
  };
  const std::size_t best = std::ranges::max(slots, {}, dead_share);
  return dead_share(best) > 1.0 / 16 ? best : slots[0];
}

/// Copies what is still needed to the end of the log. The file goes after the next `publish`.
status log_writer::empty(std::size_t slot) {
  const catalog::listing victim = rows_.at(slot);
  const bool keeps_erasures = victim.erasure_bytes > 0 && slot != rows_.oldest_first()[0];
  if (victim.file.get() == tail_.current()) {
    ROWPOOL_TRY(sync());
    tail_.stop();
  }
  const auto copy_needed = [&](std::span<const segment::placed> found) -> status {
    for (const auto& [old, offset] : found) {
      const auto latest = rows_.find(old.table, old.id);
      if (old.record.empty() ? keeps_erasures && !latest
                             : latest && latest->slot == slot && latest->offset == offset) {
        ROWPOOL_TRY(append(old));
      }
    }
    return {};
  };
  if (victim.live_bytes > 0 || keeps_erasures) {
    ROWPOOL_TRY(victim.file->scan(last_.schema, victim.bytes, copy_needed));
  }
  folder_.retire(victim.file->number());
  rows_.drop(slot);
  return {};
}

}  // namespace rowpool::storage::detail
