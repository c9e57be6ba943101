#pragma once

// docs/files.md describes how checkpoints are stored.

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include <rowpool/io/safetensors.hpp>
#include <rowpool/train/trainer.hpp>

namespace rowpool::io {

/// A table of a checkpoint. Owns no rows.
struct named_trained_table {
  std::string name;
  trained_table table;  ///< In host or device memory.
};

/// Writes the tables' weights, their optimizer state and the step to `path`, atomically: after an
/// error, `path` holds what it held before. `optimizer` is the optimizer's `name`. For tables in
/// device memory, it first waits for that device's queued work. `view_table` can open the file.
ROWPOOL_API status save_checkpoint(const std::filesystem::path& path,
                                   std::span<const named_trained_table> tables,
                                   std::string_view optimizer, const training_step& step);

/// Copies a checkpoint into tables of the same names, shapes, formats and remappings, and returns
/// its step. Frozen tables are left alone, and a hashed one gets the saved ids in place of its own.
/// No other call may use the tables meanwhile.
///
/// An error changes nothing, unless it says that the tables are partly loaded: the disk failed, or
/// the file was written to meanwhile.
ROWPOOL_API result<training_step> load_checkpoint(const std::filesystem::path& path,
                                                  std::span<const named_trained_table> tables,
                                                  std::string_view optimizer);

}  // namespace rowpool::io
