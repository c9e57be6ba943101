#include <algorithm>

#include "src/io/descriptions.hpp"
#include "src/io/file_contents.hpp"

namespace rowpool::io {
namespace {

using namespace detail;
using nlohmann::json;

result<std::vector<std::int64_t>> read_sizes(const json& object, const char* key) {
  const auto is_size = [](const json& value) {
    return value.is_number_unsigned() && value.get<std::uint64_t>() <= int64_max;
  };
  const auto found = object.find(key);
  if (found == object.end() || !found->is_array() ||
      !std::all_of(found->begin(), found->end(), is_size)) {
    return malformed("its '", key, "' is not a list of sizes");
  }
  return found->get<std::vector<std::int64_t>>();
}

result<file_header::entry> read_entry(const std::string& name, const json& object) {
  const auto dtype = object.find("dtype");
  if (dtype == object.end() || !dtype->is_string()) {
    return malformed("it has no 'dtype'");
  }
  const auto shape = read_sizes(object, "shape");
  ROWPOOL_TRY(shape.status());
  const auto offsets = read_sizes(object, "data_offsets");
  ROWPOOL_TRY(offsets.status());
  if (offsets->size() != 2 || offsets->front() > offsets->back()) {
    return malformed("its 'data_offsets' is not a start and an end");
  }
  file_header::entry read{
      {name, dtype->get<std::string>(), *shape, {}}, offsets->front(), offsets->back()};
  // A type from a later version of the format does not bar the other tensors.
  if (const auto mismatch = size_mismatch(read.value, read.end - read.begin);
      mismatch && dtype_bits(read.value.dtype) > 0) {
    return malformed(*mismatch);
  }
  return read;
}

status read_metadata(const json& object, metadata& notes) {
  if (!object.is_object() && !object.is_null()) {
    return malformed("its metadata is not an object");
  }
  for (const auto& [key, value] : object.items()) {
    if (!value.is_string()) {
      return malformed("its metadata '", key, "' is not a string");
    }
    notes.emplace(key, value.get<std::string>());
  }
  return {};
}

/// The tensors must cover the data exactly, so that no byte has two meanings or none.
status check_coverage(const std::vector<file_header::entry>& entries, std::int64_t data_bytes) {
  std::vector<std::reference_wrapper<const file_header::entry>> in_order(entries.begin(),
                                                                         entries.end());
  std::ranges::sort(in_order, {},
                    [](const file_header::entry& each) { return std::pair(each.begin, each.end); });
  std::int64_t covered = 0;
  for (const file_header::entry& each : in_order) {
    if (each.end > data_bytes) {
      return malformed("it is truncated: tensor '", each.value.name, "' ends at byte ", each.end,
                       " of the data, which has ", data_bytes);
    }
    if (each.begin != covered) {
      return malformed("tensor '", each.value.name, "' starts at byte ", each.begin,
                       " of the data; expected ", covered, ", with no gap or overlap");
    }
    covered = each.end;
  }
  return covered == data_bytes ? status{}
                               : malformed(data_bytes - covered, " bytes follow its last tensor");
}

result<std::string> read_header_text(const input_file& file) {
  if (file.size() < length_bytes) {
    return malformed("it is truncated: ", file.size(), " bytes are too few for a safetensors file");
  }
  std::uint64_t length = 0;
  ROWPOOL_TRY(file.read(0, std::as_writable_bytes(std::span(&length, 1))));
  if (length > max_header_bytes) {
    return malformed("it is not a safetensors file: its header would be ", length, " bytes long");
  }
  if (length > to_size(file.size() - length_bytes)) {
    return malformed("it is truncated: its header needs ", length, " bytes and has ",
                     file.size() - length_bytes);
  }
  std::string text(length, ' ');
  ROWPOOL_TRY(file.read(length_bytes, std::as_writable_bytes(std::span(text))));
  return text;
}

}  // namespace

result<file_header> detail::read_safetensors_header(const input_file& file) {
  const auto text = read_header_text(file);
  ROWPOOL_TRY(text.status());
  json_tree parsed;
  ROWPOOL_TRY(parse_object("it is not a safetensors file: its header", *text, parsed));
  file_header made{{}, {}, length_bytes + std::ssize(*text)};
  // The parser sorts an object's keys.
  for (const auto& [name, object] : parsed.root().items()) {
    if (name == metadata_key) {
      ROWPOOL_TRY(read_metadata(object, made.notes));
      continue;
    }
    auto read = read_entry(name, object);
    ROWPOOL_TRY(about(read.status(), "tensor '", name, "'"));
    made.entries.push_back(std::move(*read));
  }
  ROWPOOL_TRY(check_coverage(made.entries, file.size() - made.data_start));
  return made;
}

}  // namespace rowpool::io
