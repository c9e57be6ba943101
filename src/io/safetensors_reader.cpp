#include <algorithm>

#include "src/io/descriptions.hpp"
#include "src/io/file_reader.hpp"
#include "src/io/memory.hpp"

namespace rowpool::io {
namespace {

using namespace detail;
using nlohmann::json;

/// A tensor with its place in the data section.
struct entry {
  tensor value;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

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
  if (const auto mismatch = size_mismatch(read.value, read.end - read.begin)) {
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
status check_coverage(const std::vector<entry>& entries, std::int64_t data_bytes) {
  std::vector<std::reference_wrapper<const entry>> in_order(entries.begin(), entries.end());
  std::ranges::sort(in_order, {},
                    [](const entry& each) { return std::pair(each.begin, each.end); });
  std::int64_t covered = 0;
  for (const entry& each : in_order) {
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

struct header {
  std::vector<entry> entries;  ///< In name order.
  metadata notes;
  std::int64_t data_start = 0;
};

result<header> read_header(const input_file& file) {
  const auto text = read_header_text(file);
  ROWPOOL_TRY(text.status());
  json_tree parsed;
  ROWPOOL_TRY(parse_object("it is not a safetensors file: its header", *text, parsed));
  header made{{}, {}, length_bytes + std::ssize(*text)};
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

using file_bytes = std::shared_ptr<const std::byte>;

/// The header is read too, so that tensors are aligned as they are in a mapping.
result<file_bytes> copy_of(const input_file& file) {
  ROWPOOL_TRY(check_fits_in_memory(file.size()));
  const auto memory = allocate_on_host(to_size(file.size()), true);
  ROWPOOL_TRY(memory.status());
  ROWPOOL_TRY(file.read(0, {memory->get(), to_size(file.size())}));
  return file_bytes(*memory);
}

}  // namespace

struct safetensors_file::contents {
  std::filesystem::path path;
  file_bytes bytes;
  std::int64_t size;
  std::vector<tensor> tensors;
  io::metadata notes;

  static result<safetensors_file> load(const std::filesystem::path& path, const input_file& file,
                                       bool copy) {
    auto read = read_header(file);
    ROWPOOL_TRY(about(read.status(), path.string()));
    const result<file_bytes> all = copy ? copy_of(file) : file.map();
    ROWPOOL_TRY(about(copy ? suggest_mapping(all.status(), "safetensors_file::map") : all.status(),
                      path.string()));
    auto made =
        std::make_shared<contents>(contents{path, *all, file.size(), {}, std::move(read->notes)});
    made->tensors.reserve(read->entries.size());
    for (entry& each : read->entries) {
      each.value.bytes = {all->get() + read->data_start + each.begin,
                          to_size(each.end - each.begin)};
      made->tensors.push_back(std::move(each.value));
    }
    return safetensors_file(std::move(made));
  }
};

safetensors_file::safetensors_file(std::shared_ptr<const contents> opened)
    : contents_(std::move(opened)) {}

result<safetensors_file> safetensors_file::open(const std::filesystem::path& path) {
  return catch_out_of_memory(path.native(), [&]() -> result<safetensors_file> {
    const auto input = input_file::open(path);
    ROWPOOL_TRY(input.status());
    return contents::load(path, *input, true);
  });
}

result<file_reader> detail::file_reader::open(const std::filesystem::path& path) {
  return catch_out_of_memory(path.native(), [&]() -> result<file_reader> {
    auto input = input_file::open(path);
    ROWPOOL_TRY(input.status());
    const auto file = safetensors_file::contents::load(path, *input, false);
    ROWPOOL_TRY(file.status());
    return file_reader(std::move(*input), *file, file->contents_->bytes.get());
  });
}

std::span<const std::byte> detail::file_reader::bytes_of(const safetensors_file& file) {
  return {file.contents_->bytes.get(), to_size(file.contents_->size)};
}

result<safetensors_file> safetensors_file::map(const std::filesystem::path& path) {
  const auto reader = detail::file_reader::open(path);
  ROWPOOL_TRY(reader.status());
  return reader->file();
}

const std::filesystem::path& safetensors_file::path() const { return contents_->path; }

const metadata& safetensors_file::metadata() const { return contents_->notes; }

std::span<const tensor> safetensors_file::tensors() const { return contents_->tensors; }

const tensor* safetensors_file::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(contents_->tensors, name, std::less{}, &tensor::name);
  return found != contents_->tensors.end() && found->name == name ? &*found : nullptr;
}

}  // namespace rowpool::io
