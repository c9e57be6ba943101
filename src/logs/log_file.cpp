#include "src/logs/log_file.hpp"

#include <zlib.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "src/logs/delimited_text.hpp"
#include "src/logs/errors.hpp"
#include "src/support/memory_limit.hpp"

namespace rowpool::bench {

std::string read_log_file(const std::filesystem::path& path) {
  const double most_bytes = detail::memory_limit_bytes() / 3;
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::string text;
  std::array<char, 1 << 16> buffer{};
  std::size_t line_start = 0;
  for (int size = 0; file && (size = gzread(file.get(), buffer.data(), buffer.size())) > 0;) {
    const std::string_view piece(buffer.data(), static_cast<std::size_t>(size));
    if (const std::size_t end = piece.find_last_of("\r\n"); end != std::string_view::npos) {
      line_start = text.size() + end + 1;
    }
    text += piece;
    if (text.size() - line_start > most_line_bytes) {
      return text;
    }
    if (static_cast<double>(text.size()) > most_bytes) {
      refuse("its text is over {}, a third of the memory; pass a part of it",
             detail::size_text(most_bytes));
    }
  }
  int problem = Z_ERRNO;
  if (file) {
    gzerror(file.get(), &problem);
  }
  if (problem == Z_ERRNO) {
    throw error(errc::io_error, "cannot read it: " + std::generic_category().message(errno));
  }
  // zlib stops without a word where a later part of joined gzip files has a damaged start.
  std::error_code is_a_pipe;
  const auto size = static_cast<z_off_t>(std::filesystem::file_size(path, is_a_pipe));
  if (problem != Z_OK || (gzdirect(file.get()) == 0 && gzoffset(file.get()) < size)) {
    refuse("its gzip data is {}", problem == Z_BUF_ERROR ? "truncated" : "damaged");
  }
  return text;
}

}  // namespace rowpool::bench
