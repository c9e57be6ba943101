#include "src/storage/file/folder.hpp"

#include <fcntl.h>

#include <algorithm>

#include <rowpool/storage/detail/checks.hpp>

namespace rowpool::storage::detail {
namespace {

constexpr const char* manifest_name = "MANIFEST";
/// Of any file that is to replace another.
constexpr const char* draft_name = "MANIFEST.new";
/// Room for the largest schema, and for a million segments.
constexpr std::int64_t most_manifest_bytes = std::int64_t{512} << 20;

status removed_meanwhile(const fs::path& path) {
  return fail(errc::io_error, path.string(),
              ": it was removed or replaced while the store was open");
}

}  // namespace

status check_segment_bytes(std::int64_t bytes) {
  return bytes >= least_segment_bytes && bytes <= std::int64_t{1} << 36
             ? status{}
             : invalid("segment_bytes is ", bytes, "; expected from 64 KiB to 64 GiB");
}

result<manifest> decode_commit(std::string_view bytes) {
  result<manifest> commit = decode(bytes);
  ROWPOOL_TRY(commit.status());
  if (const status checked = check_segment_bytes(commit->segment_bytes); !checked) {
    return fail(errc::bad_file, "it is damaged: ", checked.message());
  }
  std::int64_t least = 0;
  for (const manifest::segment& each : commit->segments) {
    if (each.number < least || each.number >= commit->next_segment) {
      return fail(errc::bad_file, "it is damaged: segment ", each.number, " is out of order");
    }
    least = each.number + 1;
  }
  return commit;
}

result<manifest> read_manifest(const directory& folder) {
  const result<std::string> bytes = folder.read_file(manifest_name, most_manifest_bytes);
  ROWPOOL_TRY(bytes.status());
  result<manifest> commit = decode_commit(*bytes);
  ROWPOOL_TRY(about(commit.status(), (folder.path() / manifest_name).string()));
  return commit;
}

status locked_folder::settle(const manifest* blank) {
  auto names = files()->names();
  ROWPOOL_TRY(names.status());
  const bool has_draft = std::erase(*names, draft_name) > 0;
  const bool exists = std::ranges::count(*names, manifest_name) > 0;
  if (!exists && !names->empty()) {
    return fail(errc::bad_file, (files()->path() / manifest_name).string(),
                ": it is missing, and the folder is not empty: it has ", names->front());
  }
  ROWPOOL_TRY(has_draft ? drive().remove(*files(), draft_name) : status{});
  ROWPOOL_TRY(!exists && blank != nullptr ? write_manifest(*blank) : status{});
  // Nothing may be removed on the word of a manifest whose renaming could yet be lost.
  return drive().sync_folder(*files());
}

status locked_folder::create_segment(std::int64_t number) {
  has_new_files_ = true;
  return drive().create(*files(), segment::name_of(number));
}

status locked_folder::trim(const segment& which, std::int64_t bytes) {
  const auto facts = files()->stat_of(which.contents().name());
  if (facts && (facts->st_size <= bytes || is_shared(*facts))) {
    return {};
  }
  const result<file> opened = files()->open_file(which.contents().name(), O_WRONLY);
  return opened ? drive().truncate(*opened, bytes) : opened.status();
}

status locked_folder::replace(const std::string& name,
                              const std::function<status(const file&)>& fill) {
  ROWPOOL_TRY(drive().create(*files(), draft_name));
  const result<file> draft = files()->open_file(draft_name, O_WRONLY);
  ROWPOOL_TRY(draft.status());
  ROWPOOL_TRY(fill(*draft));
  ROWPOOL_TRY(drive().sync(*draft));
  return drive().rename(*files(), draft_name, name);
}

status locked_folder::unshare(const segment& which, std::int64_t bytes) {
  const auto shared = which.contents().open();
  ROWPOOL_TRY(shared.status());
  const auto fill = [&](const file& copy) -> status {
    const blocks window(std::int64_t{1} << 20);
    for (std::int64_t done = 0; done < bytes; done += window.size()) {
      const std::span<std::byte> part = window.span(0, std::min(window.size(), bytes - done));
      ROWPOOL_TRY((*shared)->read(part, done));
      ROWPOOL_TRY(drive().write(copy, part, done));
    }
    return {};
  };
  ROWPOOL_TRY(replace(which.contents().name(), fill));
  which.contents().close();
  has_new_files_ = true;
  return {};
}

status locked_folder::open_to_write(const segment& which, std::int64_t bytes, bool direct,
                                    std::optional<file>& opened) {
  const auto facts = files()->stat_of(which.contents().name());
  if (!facts || (opened && !opened->is(*facts))) {
    return removed_meanwhile(which.contents().path());
  }
  if (is_shared(*facts)) {
    opened.reset();
    ROWPOOL_TRY(unshare(which, bytes));
  }
  if (!opened) {
    result<file> own = files()->open_file(which.contents().name(), O_WRONLY, direct);
    ROWPOOL_TRY(own.status());
    opened.emplace(std::move(*own));
  }
  return {};
}

status locked_folder::publish(const manifest& commit) {
  if (!files()->stat_of(manifest_name)) {
    return removed_meanwhile(files()->path() / manifest_name);
  }
  ROWPOOL_TRY(std::exchange(has_new_files_, false) ? drive().sync_folder(*files()) : status{});
  ROWPOOL_TRY(write_manifest(commit));
  return drive().sync_folder(*files());
}

status locked_folder::write_manifest(const manifest& commit) {
  const std::string bytes = encode(commit);
  return replace(manifest_name, [&](const file& draft) {
    return drive().write(draft, std::as_bytes(std::span(bytes)), 0);
  });
}

status locked_folder::retire_all_but(const manifest& commit) {
  const auto names = files()->names();
  ROWPOOL_TRY(names.status());
  retired_.clear();
  for (const std::string& name : *names) {
    const std::optional<std::int64_t> number = segment::number_in(name);
    if (number && *number >= commit.next_segment) {
      // No commit has named it, so nobody reads it; and its number is about to be used again.
      ROWPOOL_TRY(drive().remove(*files(), name));
    } else if (number && !std::ranges::binary_search(commit.segments, *number, {},
                                                     &manifest::segment::number)) {
      retired_.try_emplace(*number);
    }
  }
  return sweep();
}

status locked_folder::sweep() {
  for (auto each = retired_.begin(); each != retired_.end();) {
    if (const auto& [number, old] = *each;
        !old.expired() || segment_pins::is_pinned(*files(), number)) {
      ++each;
    } else {
      ROWPOOL_TRY(drive().remove(*files(), segment::name_of(number)));
      each = retired_.erase(each);
    }
  }
  return {};
}

}  // namespace rowpool::storage::detail
