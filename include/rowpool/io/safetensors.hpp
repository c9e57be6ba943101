#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <utility>

#include <rowpool/io/tensor_file.hpp>

namespace rowpool::io {

/// One safetensors file.
class ROWPOOL_API safetensors_file : public tensor_file {
 public:
  /// Reads the whole file into memory. Fails with `io_error` if it cannot be read, `bad_file` if it
  /// is truncated, inconsistent or written to meanwhile, and `out_of_memory` if it does not fit.
  static result<safetensors_file> open(const std::filesystem::path& path);

  /// Reads only the header, and maps the rest. Another file may be renamed over it, but writing
  /// into it changes the tensors, or ends the process with SIGBUS.
  static result<safetensors_file> map(const std::filesystem::path& path);

 private:
  explicit safetensors_file(std::shared_ptr<const detail::file_contents> opened)
      : tensor_file(std::move(opened)) {}
};

/// Writes tensors from host or device memory as a safetensors file, atomically: after an error or a
/// crash, `path` holds what it held before.
ROWPOOL_API status save_tensors(const std::filesystem::path& path, std::span<const tensor> tensors,
                                const metadata& notes = {});

}  // namespace rowpool::io
