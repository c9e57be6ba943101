#include "benchmarks/bench/inputs/store_mark.hpp"

#include <zlib.h>

#include <fstream>
#include <iterator>
#include <string>

#include <fmt/format.h>

#include "src/support/files.hpp"

namespace rowpool::bench {
namespace {

namespace fs = std::filesystem;

constexpr const char* mark_name = "ROWPOOL-BENCH";

/// A manifest has a random identity and the number of its commit, so no two are alike.
std::uint32_t manifest_checksum(const fs::path& folder) {
  std::ifstream file(folder / "MANIFEST", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  return static_cast<std::uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace

std::optional<store_mark> store_mark::read(const fs::path& folder) {
  std::ifstream file(folder / mark_name);
  store_mark found;
  std::string state;
  file >> found.source >> state;
  if (state != "writing") {
    file >> found.manifest.emplace();
  }
  return file ? std::optional(found) : std::nullopt;
}

void store_mark::write(const fs::path& folder) const {
  const std::string text = manifest ? fmt::format("{} manifest {}\n", source, *manifest)
                                    : fmt::format("{} writing\n", source);
  rowpool::detail::replace_file(folder / mark_name, [&](std::FILE* file) {
    return std::fputs(text.c_str(), file) >= 0;
  }).throw_if_error();
}

void store_mark::remove(const fs::path& folder) { fs::remove(folder / mark_name); }

bool store_mark::holds_for(const fs::path& folder) const {
  return !manifest || *manifest == manifest_checksum(folder);
}

store_claim::store_claim(fs::path folder, std::uint32_t source)
    : folder_(std::move(folder)), source_(source) {
  store_mark{.source = source_}.write(folder_);
}

store_claim::~store_claim() {
  try {
    store_mark{manifest_checksum(folder_), source_}.write(folder_);
  } catch (const std::exception&) {
    // The mark stays as a killed run leaves it, and the next run can go on.
  }
}

}  // namespace rowpool::bench
