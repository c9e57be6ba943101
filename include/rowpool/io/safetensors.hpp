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
  std::span<const std::byte> bytes;  ///< A file need not align them.
};

/// The text that a file keeps beside its tensors.
using metadata = std::map<std::string, std::string, std::less<>>;

namespace detail {
class file_reader;
}  // namespace detail

/// A safetensors file, checked and read-only. Copies share its bytes, which last as long as any of
/// them.
class ROWPOOL_API safetensors_file {
 public:
  /// Reads the whole file into memory. Fails with `io_error` if it cannot be read, `bad_file` if it
  /// is truncated, inconsistent or written to meanwhile, and `out_of_memory` if it does not fit.
  static result<safetensors_file> open(const std::filesystem::path& path);

  /// Reads only the header, and maps the rest. Another file may be renamed over it, but writing
  /// into it changes the tensors, or ends the process with SIGBUS.
  static result<safetensors_file> map(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const;
  [[nodiscard]] const io::metadata& metadata() const;

  /// In name order.
  [[nodiscard]] std::span<const tensor> tensors() const;

  /// Null if there is none of that name.
  [[nodiscard]] const tensor* find(std::string_view name) const;

 private:
  friend class detail::file_reader;
  struct contents;
  explicit safetensors_file(std::shared_ptr<const contents> opened);

  std::shared_ptr<const contents> contents_;
};

/// Writes a file atomically: after an error or a crash, `path` holds what it held before.
ROWPOOL_API status save_tensors(const std::filesystem::path& path, std::span<const tensor> tensors,
                                const metadata& notes = {});

}  // namespace rowpool::io
