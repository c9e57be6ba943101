#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rowpool/core/detail/config.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::io {

/// A dense, little-endian tensor whose bytes someone else owns.
struct tensor {
  std::string name;
  std::string dtype;  ///< As safetensors spells it, such as "F32" or "I64", or as GGUF does, such
                      ///< as "Q4_0".
  std::vector<std::int64_t> shape;
  std::span<const std::byte> bytes;  ///< Not always aligned, in a file from elsewhere.
};

/// The text that a file keeps beside its tensors.
using metadata = std::map<std::string, std::string, std::less<>>;

namespace detail {
struct file_contents;
}  // namespace detail

/// The tensors of a model as it is published, checked and read-only. Copies share its bytes, which
/// last as long as any of them. Any number of threads may use it.
class ROWPOOL_API tensor_file {
 public:
  /// Maps a safetensors file, a GGUF file, any file of a split GGUF model, or the `index.json` of a
  /// sharded safetensors checkpoint. It reads only headers. Fails with `io_error` if it cannot be
  /// read, and `bad_file` if it is truncated, inconsistent or beyond the limits in docs/files.md.
  ///
  /// Another file may be renamed over one that is mapped, but writing into it changes the tensors,
  /// or ends the process with SIGBUS.
  static result<tensor_file> map(const std::filesystem::path& path);

  /// The path that the file was opened by.
  [[nodiscard]] const std::filesystem::path& path() const;

  /// The text in the header of the file. Of GGUF, that is its keys with single values.
  [[nodiscard]] const io::metadata& metadata() const;

  /// All tensors, in the order of their names. One of a GGUF type that is no row format has no
  /// bytes.
  [[nodiscard]] std::span<const tensor> tensors() const;

  /// The tensor of that name, or null if there is none.
  [[nodiscard]] const tensor* find(std::string_view name) const;

 protected:
  explicit tensor_file(std::shared_ptr<const detail::file_contents> opened)
      : contents_(std::move(opened)) {}

 private:
  friend struct detail::file_contents;

  std::shared_ptr<const detail::file_contents> contents_;
};

}  // namespace rowpool::io
