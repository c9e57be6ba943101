#include "src/storage/file/segment.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "src/support/checksum.hpp"

namespace rowpool::storage::detail {
namespace {

constexpr std::string_view suffix = ".rows";
constexpr std::int64_t kind_offset = 4;
constexpr std::int64_t id_offset = 8;
constexpr std::int64_t scan_bytes = std::int64_t{1} << 20;

bool could_be_summary(std::int64_t bytes) {
  return bytes >= summary::least_bytes && bytes <= summary::most_bytes + block_bytes &&
         bytes % entry_alignment == 0;
}

std::int64_t block_of(std::int64_t offset) { return offset / block_bytes * block_bytes; }

}  // namespace

std::string segment::name_of(std::int64_t number) {
  const std::string digits = std::to_string(number);
  return concat(std::string(8 - std::min<std::size_t>(digits.size(), 8), '0'), digits, suffix);
}

std::optional<std::int64_t> segment::number_in(std::string_view name) {
  std::int64_t number = 0;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number >= 0 && name == name_of(number) ? std::optional(number) : std::nullopt;
}

segment::segment(std::shared_ptr<const directory> folder, std::int64_t number,
                 std::uint64_t identity, bool direct)
    : file_(std::move(folder), name_of(number), direct),
      number_(number),
      salt_(mix(identity + static_cast<std::uint64_t>(number))) {}

/// It covers the entry's place too, so that bytes from elsewhere do not pass.
std::uint32_t segment::seal(const std::byte* start, std::int64_t bytes, std::int64_t offset) const {
  return static_cast<std::uint32_t>(checksum(start + kind_offset, to_size(bytes - kind_offset)) ^
                                    mix(salt_ + static_cast<std::uint64_t>(offset)));
}

status segment::damaged(std::int64_t offset) const {
  return fail(errc::bad_file, file_.path().string(), ": it is damaged: the entry at byte ", offset,
              " fails its checksum");
}

void segment::encode(const entry& given, std::int64_t offset, std::byte* to) const {
  store(to + given.bytes() - entry_alignment, std::uint64_t{0});
  store(to + kind_offset, listed_entry{given.table, given.record.empty(), given.id, offset}.kind());
  store(to + id_offset, given.id);
  // GCC makes a loop over bytes of std::ranges::copy.
  std::copy_n(given.record.data(), given.record.size(), to + header_bytes);
  store(to, seal(to, given.bytes(), offset));
}

void segment::encode(const summary& given, summary::place own, std::byte* to) const {
  given.encode(to, own.bytes);
  store(to + kind_offset, summary::kind);
  store(to + id_offset, own.bytes);
  store(to + own.bytes - 8, static_cast<std::uint64_t>(own.bytes) ^ salt_);
  store(to, seal(to, own.bytes, own.end - own.bytes));
}

status segment::check(const std::byte* from, std::int64_t bytes, std::int64_t offset,
                      std::int64_t id) const {
  return load<std::uint32_t>(from) == seal(from, bytes, offset) &&
                 load<std::int64_t>(from + id_offset) == id
             ? status{}
             : damaged(offset);
}

status segment::extract(const std::byte* from, std::int64_t offset, std::int64_t id,
                        std::span<std::byte> record) const {
  ROWPOOL_TRY(check(from, entry::bytes_for(std::ssize(record)), offset, id));
  std::memcpy(record.data(), from + header_bytes, record.size());
  return {};
}

/// Reads the whole blocks that hold a stretch.
status segment::read(stretch part, const blocks& to) const {
  const result<cached_file::handle> source = file_.open();
  ROWPOOL_TRY(source.status());
  const std::int64_t first = block_of(part.first);
  return (*source)->read(to.span(0, round_up(part.end, block_bytes) - first), first);
}

/// What the last word of a summary says.
std::int64_t segment::size_before(const std::byte* end) const {
  return static_cast<std::int64_t>(load<std::uint64_t>(end - 8) ^ salt_);
}

result<summary::place> segment::last_summary(std::int64_t end) const {
  const blocks last(block_bytes);
  ROWPOOL_TRY(read({end - block_bytes, end}, last));
  return summary::place{end, size_before(last.at(block_bytes))};
}

result<std::optional<summary>> segment::summary_at(const schema& tables, summary::place own) const {
  if (!could_be_summary(own.bytes) || own.bytes > own.end) {
    return std::optional<summary>();
  }
  const std::int64_t start = own.end - own.bytes;
  const blocks window(own.end - block_of(start));
  ROWPOOL_TRY(read({start, own.end}, window));
  const std::byte* at = window.at(start % block_bytes);
  return load<std::uint32_t>(at + kind_offset) == summary::kind &&
                 check(at, own.bytes, start, own.bytes)
             ? summary::decode(tables, at, own)
             : std::nullopt;
}

result<std::vector<summary>> segment::summaries(const schema& tables, stretch part) const {
  std::vector<summary> all;
  result<summary::place> next = part.first < part.end ? last_summary(part.end) : summary::place{};
  ROWPOOL_TRY(next.status());
  while (next->end > part.first) {
    auto found = summary_at(tables, *next);
    ROWPOOL_TRY(found.status());
    if (!*found) {
      return std::vector<summary>();
    }
    next = all.emplace_back(std::move(**found)).previous();
  }
  return all;
}

result<std::optional<summary>> segment::open_summary(const schema& tables, std::int64_t end) const {
  if (end == 0) {
    return std::optional(summary({}));
  }
  const result<summary::place> last = last_summary(end);
  auto found = last ? summary_at(tables, *last) : last.status();
  return found && *found && (*found)->stands_alone() ? std::optional(summary(*last)) : found;
}

status segment::list(const schema& tables, stretch part, std::span<const summary> found,
                     const visitor& visit) const {
  std::vector<listed_entry> entries;
  for (auto each = found.rbegin(); each != found.rend(); ++each, entries.clear()) {
    each->list(tables, entries);
    ROWPOOL_TRY(visit(
        {std::ranges::lower_bound(entries, part.first, {}, &listed_entry::offset), entries.end()}));
  }
  return found.empty() ? scan(tables, part, false, visit) : status{};
}

status segment::verify(const schema& tables, std::int64_t end) const {
  return scan(tables, {0, end}, true,
              [](std::span<const listed_entry> /*found*/) { return status{}; });
}

/// Returns how many bytes of the window, which is from `start`, were whole entries.
result<std::int64_t> segment::parse(const schema& tables, std::span<const std::byte> window,
                                    std::int64_t start, bool checks_summaries,
                                    std::vector<listed_entry>& found) const {
  std::int64_t used = 0;
  while (used < std::ssize(window)) {
    const std::byte* at = window.data() + used;
    const std::int64_t offset = start + used;
    const auto kind = load<std::uint32_t>(at + kind_offset);
    if (kind == 0) {
      const std::int64_t padding = block_bytes - offset % block_bytes;
      if (std::any_of(at, at + padding, [](std::byte each) { return each != std::byte{0}; })) {
        return damaged(offset);
      }
      used += padding;
      continue;
    }
    if (used + header_bytes > std::ssize(window)) {
      break;
    }
    const auto next = listed_entry::of_kind(kind, load<std::int64_t>(at + id_offset), offset);
    const bool is_summary = kind == summary::kind;
    if (!(is_summary ? could_be_summary(next.id) : next.fits(tables))) {
      return damaged(offset);
    }
    const std::int64_t bytes = is_summary ? next.id : next.bytes(tables);
    if (used + bytes > std::ssize(window)) {
      break;
    }
    // A summary repeats the entries, so its damage loses nothing, if it is known where it ends.
    const bool is_passed = is_summary && !checks_summaries && size_before(at + bytes) == bytes;
    ROWPOOL_TRY(is_passed ? status{} : check(at, bytes, offset, next.id));
    if (!is_summary) {
      found.push_back(next);
    }
    used += bytes;
  }
  return used;
}

status segment::scan(const schema& tables, stretch part, bool checks_summaries,
                     const visitor& visit) const {
  const blocks window(std::min(part.end - part.first, scan_bytes + largest_entry(tables)));
  std::vector<listed_entry> found;
  for (std::int64_t next = part.first; next < part.end; found.clear()) {
    const std::int64_t end = std::min(block_of(next) + window.size(), part.end);
    ROWPOOL_TRY(read({next, end}, window));
    const result<std::int64_t> used =
        parse(tables, window.span(next % block_bytes, end - next), next, checks_summaries, found);
    ROWPOOL_TRY(used.status());
    ROWPOOL_TRY(*used > 0 ? visit(found) : damaged(next));
    next += *used;
  }
  return {};
}

segment::cursor::cursor(const segment& source, const schema& tables, std::int64_t end)
    : source_(source),
      tables_(tables),
      end_(end),
      window_(std::min(end, scan_bytes + largest_entry(tables))) {}

result<std::span<const std::byte>> segment::cursor::record_of(const listed_entry& wanted,
                                                              const pace& traffic) {
  const std::int64_t bytes = wanted.bytes(tables_);
  if (wanted.offset < held_.first || wanted.offset + bytes > held_.end) {
    const std::int64_t first = block_of(wanted.offset);
    held_ = {first, std::clamp(first + traffic.piece(window_.size()), wanted.offset + bytes, end_)};
    ROWPOOL_TRY(source_.read(held_, window_));
  }
  const std::byte* at = window_.at(wanted.offset - held_.first);
  ROWPOOL_TRY(source_.check(at, bytes, wanted.offset, wanted.id));
  return std::span(at + header_bytes, to_size(spec_of(tables_, wanted.table).record_bytes()));
}

std::int64_t largest_entry(const schema& tables) {
  std::int64_t largest = entry::bytes_for(8 * page_words);
  for (const table_spec& each : tables.tables) {
    largest = std::max(largest, entry::bytes_for(each.record_bytes()));
  }
  return largest;
}

}  // namespace rowpool::storage::detail
