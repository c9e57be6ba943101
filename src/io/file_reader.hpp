#pragma once

// Copies tensors out of a file without touching a mapping, which would raise SIGBUS if
// the file were cut short meanwhile.

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/io/tables.hpp>

#include "src/io/file_contents.hpp"

namespace rowpool::io::detail {

/// Errors of `open` name the file. Those of the reads leave that to the caller.
class file_reader {
 public:
  /// An array of the file with `bytes` for each row, and no padding.
  struct column {
    const void* first;
    std::int64_t bytes;
    bool is_shared = false;  ///< Whether it has only one entry, for all rows.
  };

  static result<file_reader> open(const std::filesystem::path& path,
                                  file_contents::kind wanted = file_contents::kind::safetensors);

  /// All of a file, with its header.
  static std::span<const std::byte> bytes_of(const tensor_file& file);

  /// The file, mapped. Its addresses say what the calls below are to read.
  [[nodiscard]] const tensor_file& file() const { return file_; }

  [[nodiscard]] const open_file& holder_of(const void* address) const;

  status read(const void* from, std::span<std::byte> to) const;

  /// Puts each row's parts of `columns` side by side, with rows `stride` apart. `to_device` is null
  /// for host memory. On a device it also zeroes the padding. It holds a few megabytes at a time.
  status read_rows(std::initializer_list<column> columns, std::int64_t rows, std::byte* to,
                   std::int64_t stride, const rowpool::detail::device* to_device = nullptr) const;

  /// Fills a table that `table_with_remap` has laid out like `from`.
  status read_table(const table_view& from, const mutable_table_view& to,
                    const rowpool::detail::device* to_device = nullptr) const;

 private:
  file_reader(std::vector<open_file> inputs, tensor_file file)
      : inputs_(std::move(inputs)), file_(std::move(file)) {}

  std::vector<open_file> inputs_;  ///< In the order of their mappings' addresses.
  tensor_file file_;
};

}  // namespace rowpool::io::detail
