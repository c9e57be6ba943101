#include "benchmarks/bench/inputs/table_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

namespace rowpool::bench {
namespace {

constexpr const char* description_prefix = "rowpool.table.";
constexpr const char* optimizer_key = "rowpool.optimizer";

/// Whether all that the file has could be written again as one safetensors file.
bool is_one_safetensors(const std::string& path) { return io::safetensors_file::map(path).ok(); }

}  // namespace

table_file::table_file(const table_flags& flags)
    : file_(io::tensor_file::map(flags.file).value()),
      names_(flags.names.empty() ? io::table_names(file_) : flags.names),
      // A model needs all its tables.
      is_part_((!flags.names.empty() && note("rowpool.model") == nullptr) ||
               !is_one_safetensors(flags.file)) {
  const auto is_other = [&](const std::string& name) { return !is_table(name); };
  if (flags.names.empty() && !std::ranges::all_of(names_, is_other)) {
    std::erase_if(names_, is_other);
  }
}

const std::string* table_file::note(const std::string& key) const {
  const auto found = file_.metadata().find(key);
  return found != file_.metadata().end() ? &found->second : nullptr;
}

bool table_file::is_table(const std::string& name) const {
  const status viewed = io::view_table_parts(file_, name).status();
  return viewed || viewed.code() == errc::io_error || note(description_prefix + name) != nullptr ||
         file_.find(name) == nullptr;
}

table_view table_file::shape(const std::string& name) const {
  const result<std::vector<table_view>> parts = io::view_table_parts(file_, name);
  if (!parts) {
    refuse("{}", parts.status().message());
  }
  table_view all = parts->front();
  for (const table_view& each : std::span(*parts).subspan(1)) {
    all.rows += each.rows;
  }
  return all;
}

table_view table_file::rows(const std::string& name) const {
  const table_view all = shape(name);
  if (file_.find(name) != nullptr) {
    return all;
  }
  if (!joined_->contains(name)) {
    joined_->emplace(name, io::load_table(file_.path(), name).value());
  }
  return joined_->at(name).view();
}

std::vector<std::int64_t> table_file::ids(const std::string& name) const {
  const std::span bytes = file_.find(name + ".ids")->bytes;
  std::vector<std::int64_t> all(bytes.size() / sizeof(std::int64_t));
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(all.data()));
  return all;
}

/// All that a file of the picked tables lacks. After training, that is not the optimizer's state,
/// which belongs to the weights as they were.
std::pair<std::vector<io::tensor>, io::metadata> table_file::rest(change kind) const {
  const bool keeps_state = kind == change::converted || note(optimizer_key) == nullptr;
  std::map<std::string, bool> keeps{{"rowpool.step", keeps_state},
                                    {"rowpool.learning_rate", keeps_state}};
  io::metadata notes = is_one_safetensors(file_.path()) ? file_.metadata() : io::metadata{};
  for (const std::string& name : names_) {
    keeps.insert(
        {{name + ".ids", true}, {name + ".state", keeps_state}, {name + ".usage", keeps_state}});
  }
  for (const std::string& name : names_) {
    for (const std::string& each : io::table_tensors(file_, name)) {
      keeps[each] = false;
    }
  }
  std::vector<io::tensor> tensors;
  for (const io::tensor& each : file_.tensors()) {
    const auto found = keeps.find(each.name);
    if (found != keeps.end() ? found->second : !is_part_) {
      tensors.push_back(each);
    } else {
      notes.erase(description_prefix + each.name);
    }
  }
  notes.erase("rowpool.version");
  // No delta follows rows that have been changed here.
  notes.erase("rowpool.publication");
  if (!keeps_state) {
    notes.erase(optimizer_key);
  }
  return {std::move(tensors), std::move(notes)};
}

void table_file::save_with(const std::string& path, change kind, const saver& save_tables) const {
  auto [tensors, notes] = rest(kind);
  if (tensors.empty() && notes.empty()) {
    save_tables(path).throw_if_error();
    return;
  }
  // The library writes tables only as a file of their own, which is then joined with the rest.
  const std::filesystem::path draft =
      std::filesystem::path(path).replace_filename(fmt::format(".rowpool-tables-{}.tmp", getpid()));
  save_tables(draft).throw_if_error();
  const result<io::safetensors_file> written = io::safetensors_file::map(draft);
  std::filesystem::remove(draft);
  tensors.insert(tensors.end(), written.value().tensors().begin(), written->tensors().end());
  io::metadata all_notes = written->metadata();
  all_notes.merge(notes);
  io::save_tensors(path, tensors, all_notes).throw_if_error();
}

}  // namespace rowpool::bench
