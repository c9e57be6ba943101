#include "src/rocksdb/folder.hpp"

#include <fcntl.h>

#include <algorithm>
#include <charconv>

#include <rowpool/storage/detail/checks.hpp>

namespace rowpool::storage::detail::rocks {
namespace {

constexpr const char* current_name = "CURRENT";
/// Is there from the start of a store's creation, whose last step renames it.
constexpr const char* unfinished_name = "CURRENT.new";
constexpr const char* draft_name = "DRAFT";
constexpr std::string_view manifest_prefix = "MANIFEST-";

std::optional<std::int64_t> number_of(std::string_view digits) {
  std::int64_t number = 0;
  const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return problem == std::errc() && end == digits.data() + digits.size() && number >= 0
             ? std::optional(number)
             : std::nullopt;
}

bool is_manifest_name(std::string_view name) {
  return name.starts_with(manifest_prefix) && number_of(name.substr(manifest_prefix.size()));
}

result<std::string> read_whole(const directory& folder, const std::string& name,
                               std::int64_t most_bytes) {
  if (!folder.stat_of(name)) {
    return fail(errc::bad_file, (folder.path() / name).string(),
                ": it is missing, so the folder holds no whole RocksDB store");
  }
  return folder.read_file(name, most_bytes);
}

result<std::string> manifest_name(const directory& folder) {
  const result<std::string> line = read_whole(folder, current_name, 64);
  ROWPOOL_TRY(line.status());
  std::string name = line->substr(0, line->size() - 1);
  if (!line->ends_with('\n') || !is_manifest_name(name)) {
    return fail(errc::bad_file, (folder.path() / current_name).string(),
                ": it is damaged: it names no manifest");
  }
  return name;
}

}  // namespace

std::optional<std::int64_t> data_file_number(std::string_view name) {
  return name.ends_with(".sst") || name.ends_with(".blob")
             ? number_of(name.substr(0, name.rfind('.')))
             : std::nullopt;
}

result<version> read_commit(const directory& folder) {
  result<std::string> name = manifest_name(folder);
  ROWPOOL_TRY(name.status());
  result<std::string> bytes = read_whole(folder, *name, std::int64_t{2} << 30);
  ROWPOOL_TRY(bytes.status());
  return version{std::move(*name), std::move(*bytes)};
}

result<bool> locked_folder::is_blank() const {
  const auto names = files()->names();
  ROWPOOL_TRY(names.status());
  const auto is_of_creation = [](const std::string& name) {
    return name == unfinished_name || is_manifest_name(name) || data_file_number(name);
  };
  return names->empty() || (std::ranges::count(*names, unfinished_name) > 0 &&
                            std::ranges::all_of(*names, is_of_creation));
}

status locked_folder::begin_store() {
  const auto names = files()->names();
  ROWPOOL_TRY(names.status());
  for (const std::string& name : *names) {
    ROWPOOL_TRY(name != unfinished_name ? drive().remove(*files(), name) : status{});
  }
  // The mark may go only once the rest is gone for good, and must be back before anything else.
  ROWPOOL_TRY(names->empty() ? status{} : drive().sync_folder(*files()));
  ROWPOOL_TRY(remove_if_there(unfinished_name));
  ROWPOOL_TRY(drive().create(*files(), unfinished_name));
  return drive().sync_folder(*files());
}

status locked_folder::finish_store(const version& first) {
  ROWPOOL_TRY(drive().create(*files(), first.name));
  ROWPOOL_TRY(write_file(first.name, first.manifest));
  ROWPOOL_TRY(write_file(unfinished_name, first.name + '\n'));
  ROWPOOL_TRY(drive().sync_folder(*files()));
  ROWPOOL_TRY(drive().rename(*files(), unfinished_name, current_name));
  return drive().sync_folder(*files());
}

/// The manifest keeps the name that CURRENT gives it, so one renaming commits.
status locked_folder::publish(const version& commit) {
  const result<std::string> name = manifest_name(*files());
  ROWPOOL_TRY(name.status());
  ROWPOOL_TRY(drive().sync_folder(*files()));
  ROWPOOL_TRY(remove_if_there(draft_name));
  ROWPOOL_TRY(drive().create(*files(), draft_name));
  ROWPOOL_TRY(write_file(draft_name, commit.manifest));
  ROWPOOL_TRY(drive().rename(*files(), draft_name, *name));
  return drive().sync_folder(*files());
}

void locked_folder::keep(const file_numbers& numbers) {
  const std::lock_guard lock(mutex_);
  kept_.insert(numbers.begin(), numbers.end());
}

void locked_folder::keep_only(const file_numbers& numbers) {
  std::set<std::int64_t> next(numbers.begin(), numbers.end());
  const std::lock_guard lock(mutex_);
  kept_.swap(next);
}

status locked_folder::discard(const std::string& name) {
  const std::optional<std::int64_t> number = data_file_number(name);
  if (const std::lock_guard lock(mutex_); !number || kept_.contains(*number)) {
    return {};
  }
  return segment_pins::is_pinned(*files(), *number) ? status{} : remove_if_there(name);
}

status locked_folder::sweep() {
  const auto names = files()->names();
  ROWPOOL_TRY(names.status());
  for (const std::string& name : *names) {
    ROWPOOL_TRY(discard(name));
  }
  return remove_if_there(draft_name);
}

status locked_folder::remove_if_there(const std::string& name) {
  return files()->stat_of(name) ? drive().remove(*files(), name) : status{};
}

status locked_folder::write_file(const std::string& name, std::string_view bytes) {
  const result<file> opened = files()->open_file(name, O_WRONLY);
  ROWPOOL_TRY(opened.status());
  ROWPOOL_TRY(drive().write(*opened, std::as_bytes(std::span(bytes)), 0));
  return drive().sync(*opened);
}

}  // namespace rowpool::storage::detail::rocks
