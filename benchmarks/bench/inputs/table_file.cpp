#include "benchmarks/bench/inputs/table_file.hpp"

#include <unistd.h>

#include <filesystem>
#include <map>

#include <rowpool/formats/detail/table_checks.hpp>

namespace rowpool::bench {
namespace {

constexpr const char* description_prefix = "rowpool.table.";
constexpr const char* optimizer_key = "rowpool.optimizer";

std::optional<row_format> format_of_type(std::string_view dtype) {
  return dtype == "F32"       ? row_format::fp32
         : dtype == "F16"     ? row_format::fp16
         : dtype == "BF16"    ? row_format::bf16
         : dtype == "F8_E4M3" ? std::optional(row_format::fp8_e4m3)
                              : std::nullopt;
}

}  // namespace

table_file::table_file(const table_flags& flags)
    : file_(io::safetensors_file::map(flags.file).value()),
      names_(flags.names.empty() ? io::table_names(file_) : flags.names),
      // A model needs all its tables.
      is_part_(!flags.names.empty() && note("rowpool.model") == nullptr) {}

const std::string* table_file::note(const std::string& key) const {
  const auto found = file_.metadata().find(key);
  return found != file_.metadata().end() ? &found->second : nullptr;
}

bool table_file::is_table(const io::tensor& matrix) const {
  return note(description_prefix + matrix.name) != nullptr ||
         (format_of_type(matrix.dtype) && matrix.shape.at(1) > 0);
}

table_view table_file::rows(const std::string& name) const {
  const result<table_view> found = io::view_stored_rows(file_, name);
  if (!found) {
    refuse("{}", found.status().message());
  }
  return *found;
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
  io::metadata notes = file_.metadata();
  for (const std::string& name : names_) {
    keeps.insert(
        {{name + ".ids", true}, {name + ".state", keeps_state}, {name + ".usage", keeps_state}});
  }
  for (const std::string& name : names_) {
    const table_view old = rows(name);
    keeps[name] = false;
    if (detail::keeps_scales(old.layout, scale_placement::separate)) {
      keeps[name + ".scales"] = keeps[name + ".biases"] = false;
    }
    if (old.remap.kind != remap_kind::none) {
      keeps[name + ".remap"] = false;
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
