#pragma once

#include <filesystem>

namespace rowpool::bench {

/// Runs `fio` for a second on a file store's segments: direct random reads of 4 KiB, 128 at once.
/// Returns the reads a second of its faster engine. Throws `error`.
double fio_reads_per_second(const std::filesystem::path& store);

}  // namespace rowpool::bench
