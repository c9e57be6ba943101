#include "src/storage/file/appender.hpp"

#include <algorithm>

namespace rowpool::storage::detail {
namespace {

constexpr std::int64_t write_bytes = std::int64_t{2} << 20;

}  // namespace

appender::appender(locked_folder& folder, std::int64_t segment_bytes, std::int64_t largest_entry,
                   bool direct)
    : folder_(folder),
      direct_(direct),
      overlap_(round_up(largest_entry, block_bytes)),
      filling_{blocks(std::min(write_bytes, segment_bytes / 4) + 2 * overlap_ + block_bytes)},
      leaving_{blocks(filling_.memory.size())} {}

void appender::start(std::shared_ptr<const segment> next, std::int64_t end) {
  if (next != segment_) {
    file_.reset();
  }
  segment_ = std::move(next);
  for (buffer* each : {&filling_, &leaving_}) {
    each->offset = end;
    each->bytes = each->repeated = 0;
  }
}

result<std::int64_t> appender::append(const entry& given) {
  if (filling_.bytes + given.bytes() > filling_.memory.size()) {
    ROWPOOL_TRY(write_blocks());
  }
  const std::int64_t offset = end();
  segment_->encode(given, offset, filling_.memory.at(filling_.bytes));
  filling_.bytes += given.bytes();
  synced_ = false;
  return offset;
}

status appender::wait() { return write_.valid() ? write_.get() : status{}; }

status appender::write(const buffer& from, std::int64_t end) {
  const std::int64_t offset = from.offset + from.repeated;
  ROWPOOL_TRY(folder_.open_to_write(*segment_, offset, direct_, file_));
  return folder_.drive().write(*file_, from.memory.span(from.repeated, end - from.repeated),
                               offset);
}

/// The next buffer starts with what is left of a last block, and before that with enough to hold
/// all of any entry that reaches into it.
status appender::write_blocks() {
  ROWPOOL_TRY(wait());
  std::swap(filling_, leaving_);
  const std::int64_t whole = leaving_.bytes / block_bytes * block_bytes;
  const std::int64_t kept = whole - overlap_;
  filling_.offset = leaving_.offset + kept;
  filling_.bytes = leaving_.bytes - kept;
  filling_.repeated = overlap_;
  std::copy_n(leaving_.memory.at(kept), filling_.bytes, filling_.memory.at(0));
  // If the system has no thread to spare, the next `wait` does the write.
  write_ = std::async(std::launch::async | std::launch::deferred,
                      [this, whole] { return write(leaving_, whole); });
  return {};
}

status appender::sync() {
  if (synced_) {
    return {};
  }
  const std::int64_t whole = round_up(filling_.bytes, block_bytes);
  std::fill(filling_.memory.at(filling_.bytes), filling_.memory.at(whole), std::byte{0});
  ROWPOOL_TRY(wait());
  ROWPOOL_TRY(write(filling_, whole));
  ROWPOOL_TRY(folder_.drive().sync(*file_));
  start(segment_, filling_.offset + whole);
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
