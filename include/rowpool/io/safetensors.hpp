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
#include <vector>

#include <rowpool/core/detail/config.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::io {

/// A dense, little-endian tensor whose bytes someone else owns.
struct tensor {
  std::string name;
  std::string dtype;  ///< As safetensors spells it, such as "F32" or "I64".
  std::vector<std::int64_t> shape;
  std::span<const std::byte> bytes;  ///< Not always aligned, in a file from elsewhere.
};

/// The text that a file keeps beside its tensors.
using metadata = std::map<std::string, std::string, std::less<>>;

namespace detail {
class file_reader;
}  // namespace detail

/// A safetensors file, checked and read-only. Copies share its bytes, which last as long as any of
/// them. Any number of threads may use it.
class ROWPOOL_API safetensors_file {
 public:
  /// Reads the whole file into memory. Fails with `io_error` if it cannot be read, `bad_file` if it
  /// is truncated, inconsistent or written to meanwhile, and `out_of_memory` if it does not fit.
  static result<safetensors_file> open(const std::filesystem::path& path);

  /// Reads only the header, and maps the rest. Another file may be renamed over it, but writing
  /// into it changes the tensors, or ends the process with SIGBUS.
  static result<safetensors_file> map(const std::filesystem::path& path);

  /// The path that the file was opened by.
  [[nodiscard]] const std::filesystem::path& path() const;

  /// The text in the header of the file.
  [[nodiscard]] const io::metadata& metadata() const;

  /// All tensors, in the order of their names.
  [[nodiscard]] std::span<const tensor> tensors() const;

  /// The tensor of that name, or null if there is none.
  [[nodiscard]] const tensor* find(std::string_view name) const;

 private:
  friend class detail::file_reader;
  struct contents;
  explicit safetensors_file(std::shared_ptr<const contents> opened);

  std::shared_ptr<const contents> contents_;
};

/// Writes tensors from host or device memory as a safetensors file, atomically: after an error or a
/// crash, `path` holds what it held before.
ROWPOOL_API status save_tensors(const std::filesystem::path& path, std::span<const tensor> tensors,
                                const metadata& notes = {});

}  // namespace rowpool::io
