#include <algorithm>
#include <bit>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/manifest.hpp>

#include "src/support/checksum.hpp"

namespace rowpool::storage::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are stored as they are");

constexpr std::string_view magic = "ROWPOOLS";
constexpr std::uint64_t format_version = 2;
constexpr std::size_t word_bytes = 8;
constexpr std::int64_t virtual_rows = -1;
constexpr std::int64_t hashed_rows = -2;

/// Every number is a word.
struct writer {
  std::string bytes;

  void word(std::uint64_t value) {
    bytes.append(reinterpret_cast<const char*>(&value), word_bytes);
  }
  void operator()(const auto& number) { word(static_cast<std::uint64_t>(number)); }
  void operator()(const float& number) { word(to_bits(number)); }
  void rows(const table_spec& table) {
    (*this)(table.rows.value_or(table.hashed ? hashed_rows : virtual_rows));
  }
  void operator()(const std::optional<table_origin>& origin) {
    const table_origin at = origin.value_or(table_origin{-1});
    (*this)(at.table);
    (*this)(at.first_row);
    (*this)(at.first_column);
  }
  void operator()(const std::string& text) {
    word(text.size());
    bytes += text;
  }
  void count(const auto& list) { word(list.size()); }
};

struct reader {
  std::string_view bytes;
  bool overran = false;

  std::string_view take(std::uint64_t size) {
    overran = overran || size > bytes.size();
    const std::string_view taken = bytes.substr(0, size);
    bytes.remove_prefix(taken.size());
    return taken;
  }
  std::uint64_t word() {
    const std::string_view taken = take(word_bytes);
    return overran ? 0 : load<std::uint64_t>(taken.data());
  }

  template <class T>
  void operator()(T& number) {
    number = static_cast<T>(word());
  }
  void operator()(float& number) { number = from_bits(static_cast<std::uint32_t>(word())); }
  void rows(table_spec& table) {
    const auto stored = static_cast<std::int64_t>(word());
    table.hashed = stored == hashed_rows;
    table.rows = stored == virtual_rows || table.hashed ? std::nullopt : std::optional(stored);
  }
  void operator()(std::optional<table_origin>& origin) {
    table_origin at;
    (*this)(at.table);
    (*this)(at.first_row);
    (*this)(at.first_column);
    origin = at.table == -1 ? std::nullopt : std::optional(at);
  }
  void operator()(std::string& text) { text = take(word()); }
  void count(auto& list) {
    const std::uint64_t size = word();
    overran = overran || size > bytes.size() / word_bytes;
    list.resize(overran ? 0 : size);
  }
};

/// The order of the fields, for both directions.
void transfer(auto& stream, auto& contents, std::uint64_t version) {
  const auto each = [&](auto&... fields) { (stream(fields), ...); };
  auto& tables = contents.schema;
  each(contents.commit.number, contents.commit.step.count, contents.commit.step.learning_rate,
       tables.seed, tables.initial_range, tables.optimizer);
  stream.count(tables.tables);
  for (auto& table : tables.tables) {
    each(table.name);
    stream.rows(table);
    each(table.width, table.layout.format, table.layout.scales, table.layout.scale_type,
         table.layout.exponent_bits, table.layout.exponent_bias, table.state_columns,
         table.tracks_usage);
    if (has_table_scale(table.layout.format)) {
      each(table.layout.table_scale);
    }
  }
  each(contents.identity, contents.segment_bytes, contents.next_segment);
  stream.count(contents.segments);
  for (auto& segment : contents.segments) {
    each(segment.number, segment.bytes);
  }
  if (version == 1) {
    return;
  }
  each(contents.notes.predates_origins);
  for (auto& table : tables.tables) {
    each(table.origin);
  }
  stream.count(contents.notes.decays);
  for (auto& decays : contents.notes.decays) {
    each(decays);
  }
}

}  // namespace

std::vector<std::int64_t> manifest::segment_numbers() const {
  std::vector<std::int64_t> numbers(segments.size());
  std::ranges::transform(segments, numbers.begin(), &segment::number);
  return numbers;
}

std::string encode(const manifest& contents) {
  writer out{std::string(magic)};
  out.word(format_version);
  transfer(out, contents, format_version);
  out.word(checksum(out.bytes.data(), out.bytes.size()));
  return out.bytes;
}

result<manifest> decode(std::string_view bytes) {
  if (!bytes.starts_with(magic) || bytes.size() < magic.size() + 2 * word_bytes) {
    return fail(errc::bad_file, "it is damaged, or is not from a Rowpool store");
  }
  const std::size_t covered = bytes.size() - word_bytes;
  const bool whole = checksum(bytes.data(), covered) == load<std::uint64_t>(&bytes[covered]);
  reader in{bytes.substr(magic.size(), covered - magic.size())};
  const std::uint64_t version = in.word();
  if (version < 1 || version > format_version) {
    return fail(errc::bad_file, whole ? "" : "it is damaged, or ", "its format version is ",
                version, "; this Rowpool reads versions 1 to ", format_version);
  }
  if (!whole) {
    return fail(errc::bad_file, "it is damaged: its checksum is wrong");
  }
  manifest contents;
  contents.notes.predates_origins = version == 1;
  transfer(in, contents, version);
  if (in.overran || !in.bytes.empty()) {
    return fail(errc::bad_file, "it is damaged: its fields do not fill it");
  }
  if (const status checked = check_schema(contents.schema); !checked) {
    return fail(errc::bad_file, "it is damaged: ", checked.message());
  }
  return contents;
}

}  // namespace rowpool::storage::detail
