#pragma once

// What a `tensor_file` holds, and the readers of each kind of header.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <rowpool/io/tensor_file.hpp>

#include "src/io/input_file.hpp"

namespace rowpool::io::detail {

/// The header of one file, which has been checked against its size.
struct file_header {
  struct entry {
    tensor value;
    std::int64_t begin = 0;  ///< From `data_start`.
    std::int64_t end = 0;
  };

  std::vector<entry> entries;
  metadata notes;
  std::int64_t data_start = 0;
};

result<file_header> read_safetensors_header(const input_file& file);

result<bool> is_gguf(const input_file& file);
result<file_header> read_gguf_header(const input_file& file);

/// A file that is mapped and still open, so that it can be read without touching the mapping.
struct open_file {
  std::filesystem::path path;
  std::shared_ptr<const input_file> input;
  const std::byte* start;
};

struct file_contents {
  enum class kind : std::uint8_t { safetensors_copy, safetensors, any };

  /// `kept`, if given, receives the files.
  static result<std::shared_ptr<const file_contents>> open(const std::filesystem::path& path,
                                                           kind wanted,
                                                           std::vector<open_file>* kept = nullptr);

  static tensor_file wrap(std::shared_ptr<const file_contents> opened) {
    return tensor_file(std::move(opened));
  }
  static const file_contents& of(const tensor_file& file) { return *file.contents_; }

  struct held_bytes {
    std::shared_ptr<const std::byte> first;
    std::int64_t size;
  };

  std::filesystem::path path;
  std::vector<held_bytes> files{};
  std::vector<tensor> tensors{};  ///< In name order.
  metadata notes{};
  /// The tensors that an index names and whose files are missing or damaged, each with the reason.
  std::map<std::string, std::shared_ptr<const status>, std::less<>> unreadable{};
  bool is_gguf = false;
  bool joins_parts = false;  ///< Whether `table_names` takes numbered shards as one table.
};

}  // namespace rowpool::io::detail
