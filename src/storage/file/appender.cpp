#include "src/storage/file/appender.hpp"

#include <algorithm>

namespace rowpool::storage::detail {
namespace {

constexpr std::int64_t write_bytes = std::int64_t{2} << 20;

}  // namespace

appender::appender(locked_folder& folder, std::mutex& readers, const pace& traffic,
                   std::int64_t segment_bytes, std::int64_t largest_entry, bool direct)
    : folder_(folder),
      readers_(readers),
      traffic_(traffic),
      direct_(direct),
      overlap_(round_up(largest_entry, block_bytes)),
      summary_limit_(std::min(summary::most_bytes, segment_bytes / 8) - summary::most_growth),
      filling_{blocks(std::min(write_bytes, segment_bytes / 4) + 2 * overlap_ + block_bytes)},
      leaving_{blocks(filling_.memory.size())} {}

void appender::start(std::shared_ptr<const segment> next, std::int64_t end, summary open) {
  file_.reset();
  open_ = std::move(open);
  const std::lock_guard lock(readers_);
  segment_.swap(next);
  empty_buffers(end);
}

void appender::empty_buffers(std::int64_t end) {
  for (buffer* each : {&filling_, &leaving_}) {
    each->offset = end;
    each->bytes = each->repeated = 0;
  }
}

/// The memory of the next entry.
result<std::byte*> appender::claim(std::int64_t bytes) {
  if (filling_.bytes + bytes > filling_.memory.size()) {
    ROWPOOL_TRY(write_blocks());
  }
  return filling_.memory.at(std::exchange(filling_.bytes, filling_.bytes + bytes));
}

result<listed_entry> appender::append(const entry& given) {
  const listed_entry listed{given.table, given.record.empty(), given.id, end()};
  const result<std::byte*> memory = claim(given.bytes());
  ROWPOOL_TRY(memory.status());
  segment_->encode(given, listed.offset, *memory);
  ROWPOOL_TRY(summarize(listed, given.bytes()));
  return listed;
}

status appender::summarize(const listed_entry& listed, std::int64_t bytes) {
  synced_ = false;
  open_.add(listed, bytes);
  return open_.bytes() > summary_limit_ ? write_summary(entry_alignment) : status{};
}

status appender::write_summary(std::int64_t alignment) {
  const std::int64_t stop = round_up(end() + open_.bytes(), alignment);
  const summary::place own{stop, stop - end()};
  const result<std::byte*> memory = claim(own.bytes);
  ROWPOOL_TRY(memory.status());
  segment_->encode(open_, own, *memory);
  if (open_.stands_alone()) {
    open_ = summary(own);
  }
  return {};
}

status appender::wait() { return write_.valid() ? write_.get() : status{}; }

status appender::write(const buffer& from, std::int64_t end) {
  const std::int64_t offset = from.offset + from.repeated;
  ROWPOOL_TRY(folder_.open_to_write(*segment_, offset, direct_, file_));
  for (std::int64_t first = from.repeated; first < end;) {
    const std::int64_t bytes = traffic_.piece(end - first);
    ROWPOOL_TRY(folder_.drive().write(*file_, from.memory.span(first, bytes), from.offset + first));
    first += bytes;
  }
  return {};
}

/// The next buffer starts with what is left of a last block, and before that with enough to hold
/// all of any entry that reaches into it.
status appender::write_blocks() {
  ROWPOOL_TRY(wait());
  std::unique_lock lock(readers_);
  std::swap(filling_, leaving_);
  const std::int64_t whole = leaving_.bytes / block_bytes * block_bytes;
  const std::int64_t kept = whole - overlap_;
  filling_.offset = leaving_.offset + kept;
  filling_.bytes = leaving_.bytes - kept;
  filling_.repeated = overlap_;
  std::copy_n(leaving_.memory.at(kept), filling_.bytes, filling_.memory.at(0));
  lock.unlock();
  // If the system has no thread to spare, the next `wait` does the write.
  write_ = std::async(std::launch::async | std::launch::deferred,
                      [this, whole] { return write(leaving_, whole); });
  return {};
}

status appender::sync() {
  if (synced_) {
    return {};
  }
  ROWPOOL_TRY(write_summary(block_bytes));
  ROWPOOL_TRY(wait());
  ROWPOOL_TRY(write(filling_, filling_.bytes));
  ROWPOOL_TRY(folder_.drive().sync(*file_));
  const std::lock_guard lock(readers_);
  empty_buffers(end());
  synced_ = true;
  return {};
}

const std::byte* appender::buffered(std::int64_t offset) const {
  for (const buffer* each : {&filling_, &leaving_}) {
    if (offset >= each->offset) {
      return each->memory.at(offset - each->offset);
    }
  }
  return nullptr;
}

}  // namespace rowpool::storage::detail
