#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

#include <rowpool/core/status.hpp>

namespace rowpool::bench {

/// A new folder inside `parent`, which goes with all that is in it.
class scratch_folder {
 public:
  explicit scratch_folder(const std::filesystem::path& parent) {
    std::string name = parent / "rowpool-ssd-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw error(errc::io_error, "cannot make a folder in " + parent.string() + ": " +
                                      std::generic_category().message(errno));
    }
    path_ = name;
  }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace rowpool::bench
