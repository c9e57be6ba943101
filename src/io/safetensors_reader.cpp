#include <algorithm>

#include "src/io/descriptions.hpp"
#include "src/io/files.hpp"

namespace rowpool::io {
namespace {

using detail::malformed;
using nlohmann::json;

/// A tensor with its place in the data section.
struct entry {
  tensor value;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

result<std::vector<std::int64_t>> read_sizes(const json& object, const char* key) {
  const auto is_size = [](const json& value) {
    return value.is_number_unsigned() && value.get<std::uint64_t>() <= rowpool::detail::int64_max;
  };
  const auto found = object.find(key);
  if (found == object.end() || !found->is_array() ||
      !std::all_of(found->begin(), found->end(), is_size)) {
    return malformed("its '", key, "' is not a list of sizes");
  }
  return found->get<std::vector<std::int64_t>>();
}

result<entry> read_entry(const std::string& name, const json& object) {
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
  entry read{{name, dtype->get<std::string>(), *shape, {}}, offsets->front(), offsets->back()};
  if (const auto mismatch = detail::size_mismatch(read.value, read.end - read.begin)) {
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
status check_coverage(std::vector<entry> entries, std::int64_t data_bytes) {
  std::ranges::sort(entries, {}, [](const entry& each) { return std::pair(each.begin, each.end); });
  std::int64_t covered = 0;
  for (const entry& each : entries) {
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

result<std::string_view> find_header(std::span<const std::byte> file) {
  constexpr std::size_t length_bytes = sizeof(std::uint64_t);
  if (file.size() < length_bytes) {
    return malformed("it is truncated: ", file.size(), " bytes are too few for a safetensors file");
  }
  const auto length = rowpool::detail::load<std::uint64_t>(file.data());
  if (length > detail::max_header_bytes) {
    return malformed("it is not a safetensors file: its header would be ", length, " bytes long");
  }
  if (length > file.size() - length_bytes) {
    return malformed("it is truncated: its header needs ", length, " bytes and has ",
                     file.size() - length_bytes);
  }
  return std::string_view(reinterpret_cast<const char*>(file.data()) + length_bytes, length);
}

status parse(std::span<const std::byte> file, std::vector<tensor>& tensors, metadata& notes) {
  const auto text = find_header(file);
  ROWPOOL_TRY(text.status());
  json header;
  ROWPOOL_TRY(detail::parse_object("it is not a safetensors file: its header", *text, header));
  // The parser sorts an object's keys, which gives name order.
  std::vector<entry> entries;
  for (const auto& [name, object] : header.items()) {
    if (name == detail::metadata_key) {
      ROWPOOL_TRY(read_metadata(object, notes));
      continue;
    }
    auto read = read_entry(name, object);
    ROWPOOL_TRY(detail::about(read.status(), "tensor '", name, "'"));
    entries.push_back(std::move(*read));
  }
  const std::span<const std::byte> data = file.subspan(sizeof(std::uint64_t) + text->size());
  ROWPOOL_TRY(check_coverage(entries, std::ssize(data)));
  for (entry& each : entries) {
    each.value.bytes = data.subspan(static_cast<std::size_t>(each.begin),
                                    static_cast<std::size_t>(each.end - each.begin));
    tensors.push_back(std::move(each.value));
  }
  return {};
}

}  // namespace

struct safetensors_file::contents {
  std::filesystem::path path;
  detail::mapped_file file;
  std::vector<tensor> tensors;
  io::metadata notes;
};

safetensors_file::safetensors_file(std::shared_ptr<const contents> opened)
    : contents_(std::move(opened)) {}

result<safetensors_file> safetensors_file::open(const std::filesystem::path& path) {
  const auto file = detail::map_file(path);
  ROWPOOL_TRY(file.status());
  auto opened = std::make_shared<contents>(contents{path, *file, {}, {}});
  ROWPOOL_TRY(detail::about(parse(file->bytes, opened->tensors, opened->notes), path.string()));
  return safetensors_file(std::move(opened));
}

const std::filesystem::path& safetensors_file::path() const { return contents_->path; }

const metadata& safetensors_file::metadata() const { return contents_->notes; }

std::span<const tensor> safetensors_file::tensors() const { return contents_->tensors; }

const tensor* safetensors_file::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(contents_->tensors, name, std::less{}, &tensor::name);
  return found != contents_->tensors.end() && found->name == name ? &*found : nullptr;
}

}  // namespace rowpool::io
