#pragma once

// A small file in a store's folder, which says that rowpool-bench may write to the store. Failures
// throw `error`.

#include <cstdint>
#include <filesystem>
#include <optional>

namespace rowpool::bench {

struct store_mark {
  /// The checksum of the manifest as `train` left it. None while the program is writing.
  std::optional<std::uint32_t> manifest{};
  /// The checksum of the file's tables that the store was filled from, or 0.
  std::uint32_t source = 0;

  static std::optional<store_mark> read(const std::filesystem::path& folder);
  void write(const std::filesystem::path& folder) const;
  static void remove(const std::filesystem::path& folder);

  /// False once another program has committed to the store, or replaced it.
  [[nodiscard]] bool holds_for(const std::filesystem::path& folder) const;
};

/// Marks a store, whose writer is open, as being written; and in the end as it is then.
class store_claim {
 public:
  store_claim(std::filesystem::path folder, std::uint32_t source);
  store_claim(const store_claim&) = delete;
  store_claim& operator=(const store_claim&) = delete;
  ~store_claim();

 private:
  std::filesystem::path folder_;
  std::uint32_t source_;
};

}  // namespace rowpool::bench
