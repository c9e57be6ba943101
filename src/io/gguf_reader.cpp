// The header of a GGUF file, versions 2 and 3: keys with typed values, and then the tensors'
// places.

#include <algorithm>
#include <bit>
#include <charconv>

#include <rowpool/formats/row_format.hpp>

#include "src/io/file_contents.hpp"
#include "src/io/format.hpp"
#include "src/io/gguf.hpp"

namespace rowpool::io::detail {
namespace {

constexpr std::uint32_t magic = 0x4655'4747;
constexpr std::uint64_t most_entries = 1 << 20;
constexpr std::uint64_t longest_name = 65535;
constexpr std::uint32_t most_dimensions = 8;
constexpr int deepest_array = 8;

enum class value_type : std::uint32_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  text,
  array,
  u64,
  i64,
  f64
};

/// By `value_type`: the bytes of a value, or the fewest that it can have.
constexpr std::array<std::uint64_t, 13> least_bytes = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

/// Reads the header front to back. After its first error it gives zeros.
class header_stream {
 public:
  explicit header_stream(const input_file& file) : file_(file) {}

  [[nodiscard]] bool ok() const { return outcome_.ok(); }
  [[nodiscard]] const status& outcome() const { return outcome_; }
  [[nodiscard]] std::int64_t position() const { return position_; }

  void refuse(const auto&... why) { outcome_ = ok() ? malformed(why...) : outcome_; }

  /// Whether so many items could follow, which a count is checked by before it is believed.
  bool has_room(std::uint64_t count, std::uint64_t each) {
    if (count > (max_header_bytes - to_size(position_)) / each) {
      refuse("at byte ", position_, " it has a length of ", count,
             ", which would make its header longer than ", max_header_bytes, " bytes");
    } else if (count * each > to_size(file_.size() - position_)) {
      refuse("it is truncated: at byte ", position_, " its header needs ", count * each,
             " more, and the file has ", file_.size() - position_);
    }
    return ok();
  }

  void skip(std::uint64_t count, std::uint64_t each = 1) {
    position_ += has_room(count, each) ? static_cast<std::int64_t>(count * each) : 0;
  }

  template <class T>
  T number() {
    const std::string_view bytes = take(sizeof(T));
    return ok() ? load<T>(bytes.data()) : T{};
  }

  std::string text(std::uint64_t longest = max_header_bytes) {
    const auto length = number<std::uint64_t>();
    if (length > longest) {
      refuse("at byte ", position_, " it has a name or text of ", length, " bytes; the limit is ",
             longest);
    }
    return std::string(take(length));
  }

 private:
  std::string_view take(std::uint64_t count) {
    if (!has_room(count, 1)) {
      return {};
    }
    if (to_size(position_ - buffer_start_) + count > buffer_.size()) {
      buffer_start_ = position_;
      buffer_.resize(
          std::min(std::max<std::uint64_t>(count, 1 << 16), to_size(file_.size() - position_)));
      outcome_ = file_.read(position_, std::as_writable_bytes(std::span(buffer_)));
    }
    const std::string_view taken =
        std::string_view(buffer_).substr(to_size(position_ - buffer_start_), count);
    position_ += static_cast<std::int64_t>(count);
    return taken;
  }

  const input_file& file_;
  status outcome_;
  std::int64_t position_ = 0;
  std::int64_t buffer_start_ = 0;
  std::string buffer_;
};

value_type read_type(header_stream& stream) {
  const auto type = stream.number<std::uint32_t>();
  if (type >= least_bytes.size()) {
    stream.refuse("its value has type ", type, ", which GGUF does not have");
  }
  return stream.ok() ? value_type{type} : value_type::u8;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
void skip_array(header_stream& stream, int depth) {
  const value_type type = read_type(stream);
  const auto count = stream.number<std::uint64_t>();
  const std::uint64_t each = least_bytes[static_cast<std::size_t>(type)];
  if (depth > deepest_array) {
    stream.refuse("its arrays are nested more than ", deepest_array, " deep");
  }
  if (type != value_type::text && type != value_type::array) {
    stream.skip(count, each);
    return;
  }
  for (std::uint64_t left = stream.has_room(count, each) ? count : 0; left > 0 && stream.ok();
       --left) {
    type == value_type::text ? stream.skip(stream.number<std::uint64_t>())
                             : skip_array(stream, depth + 1);
  }
}

/// None for an array.
std::optional<std::string> read_value(header_stream& stream) {
  switch (read_type(stream)) {
    case value_type::u8: return concat(stream.number<std::uint8_t>());
    case value_type::i8: return concat(stream.number<std::int8_t>());
    case value_type::u16: return concat(stream.number<std::uint16_t>());
    case value_type::i16: return concat(stream.number<std::int16_t>());
    case value_type::u32: return concat(stream.number<std::uint32_t>());
    case value_type::i32: return concat(stream.number<std::int32_t>());
    case value_type::u64: return concat(stream.number<std::uint64_t>());
    case value_type::i64: return concat(stream.number<std::int64_t>());
    case value_type::f32: return concat(stream.number<float>());
    case value_type::f64: return concat(stream.number<double>());
    case value_type::boolean: return stream.number<std::uint8_t>() != 0 ? "true" : "false";
    case value_type::text: return stream.text();
    case value_type::array: skip_array(stream, 1);
  }
  return std::nullopt;
}

status read_keys(header_stream& stream, std::uint64_t count, metadata& notes) {
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string key = stream.text(longest_name);
    ROWPOOL_TRY(stream.outcome());
    std::optional<std::string> value = read_value(stream);
    ROWPOOL_TRY(about(stream.outcome(), "key '", key, "'"));
    if (value && !notes.emplace(key, std::move(*value)).second) {
      return malformed("it has key '", key, "' twice");
    }
  }
  return {};
}

/// All but its name. A type that is no row format has no size here, so that it stands in nobody's
/// way.
status read_place(header_stream& stream, file_header::entry& entry) {
  const auto dimensions = stream.number<std::uint32_t>();
  if (dimensions > most_dimensions) {
    stream.refuse("it has ", dimensions, " dimensions; the limit is ", most_dimensions);
  }
  std::vector<std::int64_t>& shape = entry.value.shape;
  shape.resize(stream.ok() ? dimensions : 0);
  // GGUF gives the fastest axis first.
  std::generate(shape.rbegin(), shape.rend(), [&] { return stream.number<std::int64_t>(); });
  const auto number = stream.number<std::uint32_t>();
  entry.end = entry.begin = stream.number<std::int64_t>();
  ROWPOOL_TRY(stream.outcome());
  const auto* type = std::ranges::find(gguf_types, number, &gguf_type::number);
  entry.value.dtype = type != gguf_types.end() ? std::string(type->name) : concat("type ", number);
  constexpr std::int64_t largest = std::int64_t{1} << 56;
  std::int64_t values = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0 || extent > largest || !product_fits(values, extent) ||
        values * extent > largest) {
      return malformed(describe(entry.value), " is not a possible shape");
    }
    values *= extent;
  }
  if (entry.begin < 0 || entry.begin > largest) {
    return malformed("it starts at byte ", static_cast<std::uint64_t>(entry.begin), " of the data");
  }
  if (const std::optional<row_format> format = gguf_format(entry.value.dtype)) {
    if ((shape.empty() ? 1 : shape.back()) % block_width(*format) != 0) {
      return malformed("it is ", describe(entry.value), "; expected rows of whole blocks of ",
                       block_width(*format));
    }
    entry.end += code_bytes(*format, values);
  }
  return {};
}

result<std::int64_t> alignment_of(const metadata& notes) {
  const auto found = notes.find("general.alignment");
  const std::string_view text = found != notes.end() ? std::string_view(found->second) : "32";
  std::uint32_t bytes = 0;
  if (std::from_chars(text.begin(), text.end(), bytes).ptr != text.end() ||
      !std::has_single_bit(bytes)) {
    return malformed("its general.alignment is '", text.substr(0, 32),
                     "'; expected a power of two");
  }
  return std::int64_t{bytes};
}

status check_places(std::vector<file_header::entry>& entries, std::int64_t alignment,
                    std::int64_t data_bytes) {
  std::ranges::sort(entries, {}, [](const auto& each) { return std::pair(each.begin, each.end); });
  std::int64_t covered = 0;
  for (const file_header::entry& each : entries) {
    if (each.end > data_bytes) {
      return malformed("it is truncated: tensor '", each.value.name, "' reaches byte ", each.end,
                       " of the data, which has ", data_bytes);
    }
    if (each.begin % alignment != 0 || each.begin < covered) {
      return malformed("tensor '", each.value.name, "' starts at byte ", each.begin,
                       " of the data; expected a multiple of ", alignment, " from ", covered,
                       " on");
    }
    covered = each.end;
  }
  return {};
}

}  // namespace

result<bool> is_gguf(const input_file& file) {
  std::uint32_t first = 0;
  ROWPOOL_TRY(file.size() >= 4 ? file.read(0, std::as_writable_bytes(std::span(&first, 1)))
                               : status{});
  return first == magic;
}

result<file_header> read_gguf_header(const input_file& file) {
  header_stream stream(file);
  if (stream.number<std::uint32_t>() != magic) {
    stream.refuse("it does not start with 'GGUF'");
  }
  if (const auto version = stream.number<std::uint32_t>();
      version > 0 && version % (1U << 24) == 0) {
    stream.refuse("it is a big-endian GGUF file; expected a little-endian one");
  } else if (version != 2 && version != 3) {
    stream.refuse("its GGUF version is ", version, "; this Rowpool reads versions 2 and 3");
  }
  const auto tensors = stream.number<std::uint64_t>();
  const auto keys = stream.number<std::uint64_t>();
  if (tensors > most_entries || keys > most_entries) {
    stream.refuse("its header has ", tensors, " tensors and ", keys, " keys; the limit is ",
                  most_entries, " of each");
  }
  ROWPOOL_TRY(stream.outcome());
  file_header made;
  ROWPOOL_TRY(read_keys(stream, keys, made.notes));
  while (made.entries.size() < tensors) {
    file_header::entry& entry = made.entries.emplace_back();
    entry.value.name = stream.text(longest_name);
    ROWPOOL_TRY(stream.outcome());
    ROWPOOL_TRY(about(read_place(stream, entry), "tensor '", entry.value.name, "'"));
  }
  const result<std::int64_t> alignment = alignment_of(made.notes);
  ROWPOOL_TRY(alignment.status());
  made.data_start = std::min(round_up(stream.position(), *alignment), file.size());
  ROWPOOL_TRY(check_places(made.entries, *alignment, file.size() - made.data_start));
  return made;
}

}  // namespace rowpool::io::detail
