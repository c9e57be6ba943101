// Opens the one or many files of a model, and gathers their tensors.

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include <rowpool/io/safetensors.hpp>

#include "src/io/descriptions.hpp"
#include "src/io/file_contents.hpp"
#include "src/io/foreign_tables.hpp"
#include "src/io/format.hpp"
#include "src/io/memory.hpp"

namespace rowpool::io {
namespace {

using namespace detail;
namespace fs = std::filesystem;

constexpr std::size_t most_files = 4096;

/// The header is read too, so that tensors are aligned as they are in a mapping.
result<std::shared_ptr<const std::byte>> copy_of_file(const input_file& file) {
  ROWPOOL_TRY(check_fits_in_memory(file.size()));
  const auto memory = allocate_on_host(to_size(file.size()), true);
  ROWPOOL_TRY(memory.status());
  ROWPOOL_TRY(file.read(0, {memory->get(), to_size(file.size())}));
  return std::shared_ptr<const std::byte>(*memory);
}

/// 0 if the file has no such key.
std::size_t split_number(const metadata& notes, std::string_view key) {
  const auto found = notes.find(key);
  std::size_t number = 0;
  if (found != notes.end()) {
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), number);
  }
  return number;
}

/// How the name of a file of a split model ends.
std::string split_suffix(std::size_t number, std::size_t count) {
  const auto digits = [](std::size_t value) { return concat(100000 + value).substr(1); };
  return concat("-", digits(number + 1), "-of-", digits(count), ".gguf");
}

/// The tensors of each file that an index names.
using weight_map = std::map<std::string, std::vector<std::string>>;

result<weight_map> read_index(const input_file& file) {
  if (to_size(file.size()) > max_header_bytes) {
    return malformed("it has ", file.size(), " bytes; the limit for an index is ",
                     max_header_bytes);
  }
  std::string text(to_size(file.size()), ' ');
  ROWPOOL_TRY(file.read(0, std::as_writable_bytes(std::span(text))));
  json_tree parsed;
  ROWPOOL_TRY(parse_object("it is not the index of a checkpoint: its text", text, parsed));
  const auto listed = parsed.root().find("weight_map");
  if (listed == parsed.root().end() || !listed->is_object()) {
    return malformed("it is not the index of a checkpoint: it has no 'weight_map'");
  }
  weight_map files;
  for (const auto& [name, place] : listed->items()) {
    const fs::path relative = place.is_string() ? place.get<std::string>() : "";
    if (relative.empty() || relative.is_absolute() || std::ranges::count(relative, "..") > 0 ||
        relative.native().find('\0') != std::string::npos) {
      return malformed("the place of tensor '", name,
                       "' is not the name of a file in the index's folder");
    }
    files[relative.lexically_normal()].push_back(name);
    if (files.size() > most_files) {
      return malformed("it names more than ", most_files, " files");
    }
  }
  return files;
}

/// Chooses among a name's copies, as the index says. Scales and ids count even if it leaves them
/// out, since their table would be wrong without them.
class indexed_copies {
 public:
  explicit indexed_copies(const weight_map& files) {
    for (const auto& [file, tensors] : files) {
      for (const std::string& each : tensors) {
        listed_.emplace(each, file);
      }
    }
  }

  /// Drops the tensors of `file` that do not count, with their descriptions.
  void filter(const std::string& file, file_header& header) {
    std::erase_if(header.entries, [&](const file_header::entry& each) {
      const bool drops = !take(each.value.name, file);
      if (drops) {
        header.notes.erase(concat(table_key, each.value.name));
      }
      return drops;
    });
  }

  [[nodiscard]] bool is_taken(const std::string& name) const { return taken_.contains(name); }
  /// The names that several files have, and the index has not.
  [[nodiscard]] const std::set<std::string>& ambiguous() const { return ambiguous_; }

 private:
  bool take(const std::string& name, const std::string& file) {
    if (const auto place = listed_.find(name); place != listed_.end()) {
      return place->second == file && taken_.insert(name).second;
    }
    if (may_accompany(name) && !taken_.insert(name).second) {
      ambiguous_.insert(name);
    }
    return may_accompany(name);
  }

  std::map<std::string_view, std::string_view> listed_;
  std::set<std::string> taken_;
  std::set<std::string> ambiguous_;
};

/// Errors name the file that they are about.
class opener {
 public:
  opener(const fs::path& path, file_contents::kind wanted, std::vector<open_file>* kept)
      : made_{path}, wanted_(wanted), kept_(kept) {}

  result<std::shared_ptr<const file_contents>> open() {
    ROWPOOL_TRY(add_all());
    std::ranges::sort(made_.tensors, {}, &tensor::name);
    if (const auto twice = std::ranges::adjacent_find(made_.tensors, {}, &tensor::name);
        twice != made_.tensors.end()) {
      return malformed(made_.path.string(), ": it has tensor '", twice->name, "' twice");
    }
    return std::make_shared<const file_contents>(std::move(made_));
  }

 private:
  status add_all() {
    const fs::path& path = made_.path;
    result<input_file> input = input_file::open(path);
    ROWPOOL_TRY(input.status());
    const result<bool> gguf = is_gguf(*input);
    ROWPOOL_TRY(about(gguf.status(), path.string()));
    made_.joins_parts = wanted_ == file_contents::kind::any;
    if (*gguf && !made_.joins_parts) {
      return malformed(
          path.string(),
          ": it is a GGUF file, which has only tables; tensor_file::map and load_table open those");
    }
    made_.is_gguf = *gguf || (made_.joins_parts && path.extension() == ".gguf");
    if (made_.joins_parts && !made_.is_gguf && path.extension() == ".json") {
      const result<weight_map> files = read_index(*input);
      ROWPOOL_TRY(about(files.status(), path.string()));
      add_indexed(*files);
      return {};
    }
    result<file_header> header = add(path, std::move(*input));
    ROWPOOL_TRY(header.status());
    if (const std::size_t count = split_number(header->notes, "split.count");
        made_.is_gguf && count > 1) {
      return add_split(std::move(*header), count);
    }
    take(std::move(*header));
    return {};
  }

  /// Holds a file's bytes, and returns its header, whose tensors then have theirs.
  result<file_header> add(const fs::path& path, result<input_file> input) {
    ROWPOOL_TRY(input.status());
    result<file_header> header =
        made_.is_gguf ? read_gguf_header(*input) : read_safetensors_header(*input);
    ROWPOOL_TRY(about(header.status(), path.string()));
    const bool copies = wanted_ == file_contents::kind::safetensors_copy;
    const auto all = copies ? copy_of_file(*input) : input->map();
    ROWPOOL_TRY(
        about(copies ? suggest_mapping(all.status(), "safetensors_file::map") : all.status(),
              path.string()));
    made_.files.push_back({*all, input->size()});
    for (file_header::entry& each : header->entries) {
      each.value.bytes = {all->get() + header->data_start + each.begin,
                          to_size(each.end - each.begin)};
    }
    if (kept_ != nullptr) {
      kept_->push_back({path, std::make_shared<const input_file>(std::move(*input)), all->get()});
    }
    return header;
  }

  void take(file_header header) {
    for (file_header::entry& each : header.entries) {
      made_.tensors.push_back(std::move(each.value));
    }
    made_.notes.merge(header.notes);
  }

  status add_split(file_header own, std::size_t count) {
    const std::string path = made_.path.string();
    const std::size_t number = split_number(own.notes, "split.no");
    if (count > most_files || number >= count) {
      return malformed(path, ": its split.no is ", number, " and its split.count ", count,
                       "; expected one of up to ", most_files, " files");
    }
    const std::string suffix = split_suffix(number, count);
    if (!path.ends_with(suffix)) {
      return malformed(path, ": it is file ", number + 1, " of a model in ", count,
                       ", whose others are found by name; expected a name that ends in '", suffix,
                       "'");
    }
    const std::size_t expected = split_number(own.notes, "split.tensors.count");
    take(std::move(own));
    for (std::size_t other = 0; other < count; ++other) {
      if (other == number) {
        continue;
      }
      const std::string beside =
          path.substr(0, path.size() - suffix.size()) + split_suffix(other, count);
      result<file_header> header = add(beside, input_file::open(beside));
      ROWPOOL_TRY(header.status());
      if (split_number(header->notes, "split.no") != other ||
          split_number(header->notes, "split.count") != count) {
        return malformed(beside, ": its header does not say that it is file ", other + 1, " of ",
                         count);
      }
      take(std::move(*header));
    }
    return expected == 0 || expected == made_.tensors.size()
               ? status{}
               : malformed(path, ": its ", count, " files have ", made_.tensors.size(),
                           " tensors; its header says ", expected);
  }

  /// A file that is missing or damaged bars only its own tensors.
  void add_indexed(const weight_map& files) {
    indexed_copies copies(files);
    for (const auto& [file, tensors] : files) {
      const fs::path path = made_.path.parent_path() / file;
      result<file_header> header = add(path, input_file::open(path));
      const auto reason = std::make_shared<const status>(
          header ? malformed(path.string(), ": it lacks a tensor that the index puts there")
                 : header.status());
      if (header) {
        copies.filter(file, *header);
        take(std::move(*header));
      }
      for (const std::string& each : tensors) {
        if (!copies.is_taken(each)) {
          made_.unreadable.emplace(each, reason);
        }
      }
    }
    for (const std::string& each : copies.ambiguous()) {
      made_.unreadable.emplace(each, std::make_shared<const status>(malformed(
                                         "two files have it, and the index names neither")));
    }
    std::erase_if(made_.tensors,
                  [&](const tensor& each) { return made_.unreadable.contains(each.name); });
  }

  file_contents made_;
  file_contents::kind wanted_;
  std::vector<open_file>* kept_;
};

}  // namespace

result<std::shared_ptr<const file_contents>> file_contents::open(const fs::path& path, kind wanted,
                                                                 std::vector<open_file>* kept) {
  return catch_out_of_memory(path.native(), [&] { return opener(path, wanted, kept).open(); });
}

result<tensor_file> tensor_file::map(const fs::path& path) {
  const auto opened = file_contents::open(path, file_contents::kind::any);
  ROWPOOL_TRY(opened.status());
  return tensor_file(*opened);
}

result<safetensors_file> safetensors_file::open(const fs::path& path) {
  const auto opened = file_contents::open(path, file_contents::kind::safetensors_copy);
  ROWPOOL_TRY(opened.status());
  return safetensors_file(*opened);
}

result<safetensors_file> safetensors_file::map(const fs::path& path) {
  const auto opened = file_contents::open(path, file_contents::kind::safetensors);
  ROWPOOL_TRY(opened.status());
  return safetensors_file(*opened);
}

const fs::path& tensor_file::path() const { return contents_->path; }

const metadata& tensor_file::metadata() const { return contents_->notes; }

std::span<const tensor> tensor_file::tensors() const { return contents_->tensors; }

const tensor* tensor_file::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(contents_->tensors, name, std::less{}, &tensor::name);
  return found != contents_->tensors.end() && found->name == name ? &*found : nullptr;
}

}  // namespace rowpool::io
