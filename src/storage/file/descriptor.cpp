// A commit and its folder, as one line of text.

#include <algorithm>

#include <rowpool/storage/snapshot.hpp>

#include "src/storage/file/folder.hpp"
#include "src/storage/file/log_store.hpp"

namespace rowpool::storage {
namespace {

using namespace detail;

constexpr std::string_view prefix = "rowpool-store:";
constexpr std::string_view hex_digits = "0123456789abcdef";

result<manifest> check_still_there(const directory& folder, const manifest& commit) {
  if (const result<manifest> last = read_manifest(folder);
      last && last->identity != commit.identity) {
    return fail(errc::io_error, folder.path().string(),
                ": it holds another store than the snapshot's");
  }
  for (const std::int64_t number : commit.segment_numbers()) {
    if (const std::string name = segment::name_of(number); !folder.stat_of(name)) {
      return fail(errc::io_error, (folder.path() / name).string(),
                  ": it is missing; the snapshot may have been reclaimed, if nobody held it");
    }
  }
  return commit;
}

}  // namespace

std::string detail::to_descriptor(const fs::path& folder, const manifest& commit) {
  std::string text(prefix);
  for (const char each : encode(commit)) {
    text += hex_digits[static_cast<unsigned char>(each) / 16];
    text += hex_digits[static_cast<unsigned char>(each) % 16];
  }
  // The last slash keeps the folder's own blanks from being trimmed.
  return concat(text, ":", (folder / "").string());
}

result<std::shared_ptr<file_store>> open_descriptor(std::string_view descriptor) {
  std::string_view text = descriptor;
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  text = text.substr(0, text.find_last_not_of(blanks) + 1);
  const std::size_t end = text.find_first_not_of(hex_digits, prefix.size());
  if (!text.starts_with(prefix) || end == std::string_view::npos ||
      !text.substr(end).starts_with(":/") || (end - prefix.size()) % 2 != 0) {
    return invalid("the text is no snapshot's descriptor; expected '", prefix,
                   "', hexadecimal digits, ':' and a folder");
  }
  std::string bytes;
  for (std::size_t i = prefix.size(); i < end; i += 2) {
    bytes += static_cast<char>(16 * hex_digits.find(text[i]) + hex_digits.find(text[i + 1]));
  }
  const result<manifest> commit = decode_commit(bytes);
  ROWPOOL_TRY(about(commit.status(), "the descriptor"));
  const auto folder = directory::open(text.substr(end + 1), false);
  ROWPOOL_TRY(folder.status());
  return open_commit(*folder, [&] { return check_still_there(**folder, *commit); });
}

result<snapshot> snapshot::open(std::string_view descriptor, unseen_rows unseen) {
  const auto rows = open_descriptor(descriptor);
  ROWPOOL_TRY(rows.status());
  return snapshot(*rows, unseen);
}

}  // namespace rowpool::storage
