#include "src/storage/file/log_writer.hpp"

#include <algorithm>

namespace rowpool::storage::detail {

log_writer::log_writer(locked_folder& folder, std::mutex& readers, const pace& traffic,
                       catalog rows, manifest& last, bool direct)
    : folder_(folder),
      readers_(readers),
      traffic_(traffic),
      rows_(std::move(rows)),
      last_(last),
      direct_(direct),
      tail_(folder, readers, traffic, last.segment_bytes, largest_entry(last.schema), direct) {}

status log_writer::recover(const manifest& end) {
  ROWPOOL_TRY(folder_.retire_all_but(end));
  next_segment_ = end.next_segment;
  for (const manifest::segment& each : last_.segments) {
    committed_bytes_ += each.bytes;
  }
  has_changes_ = rows_.total(&catalog::listing::bytes) != committed_bytes_;
  if (const std::vector<std::size_t> slots = rows_.oldest_first(); !slots.empty()) {
    slot_ = slots.back();
    const catalog::listing& newest = rows_.at(slot_);
    ROWPOOL_TRY(folder_.trim(*newest.file, newest.bytes));
    auto open = newest.file->open_summary(last_.schema, newest.bytes);
    ROWPOOL_TRY(open.status());
    if (newest.has_summaries && *open) {
      tail_.start(newest.file, newest.bytes, std::move(**open));
    }
  }
  fit_segments_to_disk();
  return {};
}

/// A disk that holds only a few segments would have no room to copy one.
void log_writer::fit_segments_to_disk() {
  const std::int64_t room = folder_.free_bytes() + rows_.total(&catalog::listing::bytes);
  segment_limit_ = std::clamp(room / 16, least_segment_bytes, last_.segment_bytes);
}

status log_writer::start_segment() {
  ROWPOOL_TRY(sync_tail());
  ROWPOOL_TRY(folder_.create_segment(next_segment_));
  const auto made =
      std::make_shared<const segment>(folder_.files(), next_segment_++, last_.identity, direct_);
  std::unique_lock lock(readers_);
  const result<std::size_t> slot = rows_.add(made, 0);
  lock.unlock();
  ROWPOOL_TRY(slot.status());
  slot_ = *slot;
  tail_.start(made, 0);
  fit_segments_to_disk();
  return {};
}

status log_writer::write(const entry& given) {
  if (tail_.current() == nullptr || tail_.end_with(given) > segment_limit_) {
    ROWPOOL_TRY(start_segment());
  }
  const result<listed_entry> listed = tail_.append(given);
  ROWPOOL_TRY(listed.status());
  unshown_.push_back(*listed);
  rows_.index(given.table).prefetch(given.id);
  if (constexpr std::size_t most_unshown = 256; unshown_.size() == most_unshown) {
    show();
  }
  return {};
}

void log_writer::show() {
  if (tail_.current() != nullptr) {
    std::unique_lock lock(readers_);
    rows_.apply(slot_, unshown_, &lock);
    rows_.resize(slot_, tail_.end());
    unshown_.clear();
  }
}

status log_writer::append(const entry& given) {
  // Reclaiming publishes all that the log holds, so this is the last chance before the next commit.
  if (!std::exchange(has_changes_, true) && make_room()) {
    ROWPOOL_TRY(folder_.sweep());
    ROWPOOL_TRY(reclaim(true));
  }
  // Erasures may use up the reserve, since they are how a store that is all live gets room. So may
  // the journal that lists them.
  if (!has_reserve_ && !given.record.empty() && given.table < std::ssize(last_.schema.tables)) {
    refill_reserve();
  }
  return write(given);
}

status log_writer::sync_tail() {
  ROWPOOL_TRY(tail_.sync());
  show();
  return {};
}

/// Gives summaries to a segment of version 1, or to one whose own are damaged. They lie behind what
/// the last commit covers.
status log_writer::add_summaries(std::size_t slot) {
  const catalog::listing old = rows_.at(slot);
  // An erasure by itself takes more in a summary than in the log.
  if (old.has_summaries || folder_.free_bytes() < 2 * old.bytes + publishing_bytes()) {
    return {};
  }
  ROWPOOL_TRY(folder_.trim(*old.file, old.bytes));
  slot_ = slot;
  tail_.start(old.file, old.bytes);
  const auto summarize = [&](std::span<const listed_entry> some) -> status {
    for (const listed_entry& each : some) {
      ROWPOOL_TRY(tail_.summarize(each, each.bytes(last_.schema)));
    }
    return {};
  };
  ROWPOOL_TRY(old.file->list(last_.schema, {0, old.bytes}, {}, summarize));
  ROWPOOL_TRY(sync_tail());
  tail_.stop();
  rows_.set_summarized(slot);
  return {};
}

result<manifest> log_writer::sync() {
  ROWPOOL_TRY(sync_tail());
  manifest next = last_;
  next.next_segment = next_segment_;
  next.segments.clear();
  for (const std::size_t slot : rows_.oldest_first()) {
    next.segments.push_back({rows_.at(slot).file->number(), rows_.at(slot).bytes});
  }
  return next;
}

status log_writer::publish(const commit_info& commit) {
  result<manifest> next = sync();
  ROWPOOL_TRY(next.status());
  next->commit = commit;
  ROWPOOL_TRY(folder_.publish(*next));
  last_ = std::move(*next);
  committed_bytes_ = rows_.total(&catalog::listing::bytes);
  return folder_.sweep();
}

status log_writer::commit(const training_step& step) {
  ROWPOOL_TRY(sync_tail());
  last_written_ = rows_.total(&catalog::listing::bytes) - committed_bytes_;
  const bool short_of_space = make_room();
  for (const std::size_t slot : rows_.oldest_first()) {
    const bool is_dead = rows_.at(slot).live_bytes + rows_.at(slot).erasure_bytes == 0;
    ROWPOOL_TRY(is_dead ? empty(slot) : add_summaries(slot));
  }
  ROWPOOL_TRY(publish({last_.commit.number + 1, step}));
  has_changes_ = false;
  ROWPOOL_TRY(reclaim(short_of_space));
  refill_reserve();
  return {};
}

/// A new manifest, and the summaries and padding that come before it.
std::int64_t log_writer::publishing_bytes() const {
  std::size_t manifest_bytes = 16 * rows_.slots() + last_.schema.optimizer.size();
  for (const table_spec& each : last_.schema.tables) {
    manifest_bytes += 128 + each.name.size();
  }
  return static_cast<std::int64_t>(manifest_bytes) + 5 * block_bytes;
}

/// What it takes to empty any one segment.
std::int64_t log_writer::reclaiming_bytes() const {
  std::int64_t most = 0;
  for (std::size_t slot = 0; slot < rows_.slots(); ++slot) {
    most = std::max(most, rows_.at(slot).live_bytes + rows_.at(slot).erasure_bytes);
  }
  return round_up(most + publishing_bytes(), block_bytes);
}

/// Gives up the reserve if reclaiming needs it. Returns whether the disk is so short of space that
/// all dead space should be reclaimed now.
bool log_writer::make_room() {
  const std::int64_t spare = folder_.free_bytes() - reclaiming_bytes();
  if (spare < 0 || folder_.was_disk_full()) {
    folder_.release_reserve();
    has_reserve_ = false;
    return true;
  }
  return spare < 2 * last_written_;
}

/// Enough to empty a segment that is half dead, which then leaves room for any other.
std::int64_t log_writer::reserve_bytes() const {
  return std::min(reclaiming_bytes(),
                  round_up(last_.segment_bytes / 2 + publishing_bytes(), block_bytes));
}

void log_writer::refill_reserve() {
  folder_.refill_reserve(reserve_bytes());
  has_reserve_ = true;
}

/// Where there is space, it leaves room for as much again as was last written, within twice the
/// live bytes. Each victim is removed before the next is copied, so reclaiming needs one segment
/// more.
status log_writer::reclaim(bool short_of_space) {
  const std::int64_t live = rows_.entry_bytes(last_.schema.tables.size() + 1);
  const std::int64_t least = rows_.total(&catalog::listing::live_bytes) + live / 8;
  const std::int64_t slack = std::max<std::int64_t>(last_.segment_bytes / 2 - reserve_bytes(), 0);
  const std::int64_t budget =
      short_of_space ? least : std::max(2 * live - last_written_, least) + slack;
  const std::int64_t newest = next_segment_ - 1;
  while (const std::optional<std::size_t> victim = choose_victim(budget, newest)) {
    const catalog::listing& kept = rows_.at(*victim);
    if (kept.live_bytes + kept.erasure_bytes + publishing_bytes() > folder_.free_bytes()) {
      break;
    }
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
    ROWPOOL_TRY(sync_tail());
    tail_.stop();
  }
  if (victim.live_bytes > 0 || keeps_erasures) {
    // Only the records that are copied are checked, so damage to a dead one does not matter.
    segment::cursor records(*victim.file, last_.schema, victim.bytes);
    const auto copy_needed = [&](std::span<const listed_entry> some) -> status {
      for (const listed_entry& old : some) {
        const auto latest = rows_.find(old.table, old.id);
        if (old.erases ? keeps_erasures && !latest
                       : latest && latest->slot == slot && latest->offset == old.offset) {
          const auto record =
              old.erases ? std::span<const std::byte>() : records.record_of(old, traffic_);
          ROWPOOL_TRY(record ? write({old.table, old.id, *record}) : record.status());
        }
      }
      return {};
    };
    const auto summaries = victim.file->summaries(last_.schema, {0, victim.bytes});
    ROWPOOL_TRY(summaries.status());
    ROWPOOL_TRY(victim.file->list(last_.schema, {0, victim.bytes}, *summaries, copy_needed));
    show();
  }
  folder_.retire(victim.file);
  const std::lock_guard lock(readers_);
  rows_.drop(slot);
  return {};
}

}  // namespace rowpool::storage::detail
