#include "src/storage/file/descriptor.hpp"

#include <algorithm>

#include <rowpool/storage/detail/checks.hpp>

#include "src/storage/file/folder.hpp"

namespace rowpool::storage::detail {
namespace {

constexpr std::string_view prefix = "rowpool-store:";
constexpr std::string_view hex_digits = "0123456789abcdef";

}  // namespace

std::string to_descriptor(const fs::path& folder, const manifest& commit) {
  std::string text(prefix);
  for (const char each : encode(commit)) {
    text += hex_digits[static_cast<unsigned char>(each) / 16];
    text += hex_digits[static_cast<unsigned char>(each) % 16];
  }
  // The last slash keeps the folder's own blanks from being trimmed.
  return concat(text, ":", (folder / "").string());
}

result<named_commit> from_descriptor(std::string_view text) {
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
  result<manifest> commit = decode_commit(bytes);
  ROWPOOL_TRY(about(commit.status(), "the descriptor"));
  return named_commit{text.substr(end + 1), std::move(*commit)};
}

}  // namespace rowpool::storage::detail
