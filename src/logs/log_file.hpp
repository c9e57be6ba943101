#pragma once

#include <filesystem>
#include <string>

namespace rowpool::bench {

/// The bytes of a plain or gzipped file. It stops in a line that is too long for a log. Throws
/// `error`.
std::string read_log_file(const std::filesystem::path& path);

}  // namespace rowpool::bench
