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

/// 0 is the padding that ends a commit.
std::uint32_t kind_of(const entry& given) {
  return 2 * static_cast<std::uint32_t>(given.table + 1) + (given.record.empty() ? 1 : 0);
}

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
  store(to + kind_offset, kind_of(given));
  store(to + id_offset, given.id);
  // GCC makes a loop over bytes of std::ranges::copy.
  std::copy_n(given.record.data(), given.record.size(), to + header_bytes);
  store(to, seal(to, given.bytes(), offset));
}

status segment::extract(const std::byte* from, std::int64_t offset, std::int64_t id,
                        std::span<std::byte> record) const {
  if (load<std::uint32_t>(from) != seal(from, entry::bytes_for(std::ssize(record)), offset) ||
      load<std::int64_t>(from + id_offset) != id) {
    return damaged(offset);
  }
  std::memcpy(record.data(), from + header_bytes, record.size());
  return {};
}

/// Returns how many bytes of the window, which is from `start`, were whole entries.
result<std::int64_t> segment::parse(const schema& tables, std::span<const std::byte> window,
                                    std::int64_t start, std::vector<placed>& found) const {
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
    const int table = static_cast<int>(kind / 2) - 1;
    if (table < 0 || table > std::ssize(tables.tables)) {
      return damaged(offset);
    }
    const std::int64_t record_bytes = kind % 2 == 1 ? 0 : spec_of(tables, table).record_bytes();
    const std::int64_t bytes = entry::bytes_for(record_bytes);
    if (used + bytes > std::ssize(window)) {
      break;
    }
    const auto id = load<std::int64_t>(at + id_offset);
    if (load<std::uint32_t>(at) != seal(at, bytes, offset) || !spec_of(tables, table).has_id(id)) {
      return damaged(offset);
    }
    found.push_back({{table, id, {at + header_bytes, to_size(record_bytes)}}, offset});
    used += bytes;
  }
  return used;
}

status segment::scan(const schema& tables, std::int64_t bytes,
                     const std::function<status(std::span<const placed>)>& visit) const {
  const result<cached_file::handle> source = file_.open();
  ROWPOOL_TRY(source.status());
  const blocks window(std::min(bytes, scan_bytes + largest_entry(tables)));
  std::vector<placed> found;
  for (std::int64_t next = 0; next < bytes;) {
    const std::int64_t skipped = next % block_bytes;
    const std::int64_t size = std::min(window.size(), bytes - (next - skipped));
    ROWPOOL_TRY((*source)->read(window.span(0, size), next - skipped));
    found.clear();
    const result<std::int64_t> used =
        parse(tables, window.span(skipped, size - skipped), next, found);
    ROWPOOL_TRY(used.status());
    ROWPOOL_TRY(*used > 0 ? visit(found) : damaged(next));
    next += *used;
  }
  return {};
}

std::int64_t largest_entry(const schema& tables) {
  std::int64_t largest = entry::bytes_for(8 * page_words);
  for (const table_spec& each : tables.tables) {
    largest = std::max(largest, entry::bytes_for(each.record_bytes()));
  }
  return largest;
}

}  // namespace rowpool::storage::detail
