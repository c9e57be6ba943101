#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace rowpool::bench {

/// Runs `fio` for a second on the files of a folder that have an extension: direct random reads of
/// 4 KiB, 128 at once. Returns the reads a second of its faster engine. Throws `error`.
double fio_reads_per_second(const std::filesystem::path& folder, std::string_view extension);

/// The seconds that `fio` takes to write a new file front to back, directly, and to sync it.
double fio_write_seconds(const std::filesystem::path& parent, std::int64_t bytes);

}  // namespace rowpool::bench
