#pragma once

// Where the rows of a model's tables lie in its files.

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <rowpool/core/status.hpp>
#include <rowpool/formats/row_layout.hpp>

namespace rowpool::io::detail {

struct model_places {
  struct file {
    std::filesystem::path path;
    int descriptor;  ///< It stays open while `check_unchanged` lives.
    std::function<status()> check_unchanged;
  };

  /// The codes, scales or biases of some rows. It has 0 `bytes` if there are none.
  struct array {
    std::size_t file;
    std::int64_t first;
    std::int64_t stride;
    std::int64_t bytes;
    std::int64_t offset;  ///< In a row of the table's `layout`.
  };

  struct part {
    std::int64_t first_row;
    std::array<array, 3> arrays;
  };

  struct table {
    std::string name;
    std::int64_t rows;
    std::int64_t width;
    row_layout layout;        ///< With its scales inside its rows.
    std::vector<part> parts;  ///< None is empty.
  };

  std::vector<file> files;  ///< Those that the tables need.
  std::vector<table> tables;
};

/// With no `names`, it takes all that can be read as tables.
ROWPOOL_API result<model_places> find_places(const std::filesystem::path& path,
                                             std::span<const std::string> names);

}  // namespace rowpool::io::detail
