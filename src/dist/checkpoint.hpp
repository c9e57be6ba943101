#pragma once

// A folder with a manifest and a file from each rank. docs/files.md describes them.

#include <filesystem>
#include <string>
#include <vector>

#include <rowpool/core/detail/byte_rows.hpp>
#include <rowpool/io/safetensors.hpp>
#include <rowpool/storage/detail/mover.hpp>

#include "src/dist/local_tables.hpp"
#include "src/dist/peers.hpp"

namespace rowpool::dist::detail {

struct manifest {
  static std::filesystem::path path_in(const std::filesystem::path& folder);
  static result<manifest> read(const std::filesystem::path& folder);
  [[nodiscard]] status write(const std::filesystem::path& folder) const;

  /// Fails unless this very save wrote the file.
  [[nodiscard]] result<io::safetensors_file> open_file(const std::filesystem::path& folder,
                                                       int rank) const;
  [[nodiscard]] io::metadata stamp() const;

  std::int64_t generation = 0;
  std::string save_id;  ///< Random, since every folder counts its generations from 1.
  model tables;         ///< With only their names and shapes.
  std::vector<shard> shards;
  /// Only `read` fills it in: each table's shards, in the order of their rows or columns.
  std::vector<std::vector<int>> by_table{};
};

std::filesystem::path file_of(const std::filesystem::path& folder, std::int64_t generation,
                              int rank);
inline std::string tensor_of(int shard) { return concat("shard-", shard); }

/// The metadata of a rank's file that says how often a shard's counts have been decayed.
inline std::string decays_key(int shard) { return concat("rowpool.sharded.decays.", shard); }

/// Removes the ranks' files of every other generation, and drafts that a crash left, as far as it
/// can.
void keep_only(const std::filesystem::path& folder, std::int64_t generation);

struct checkpoint_call {
  const topology& all;
  const local_tables& own;
  peers& others;
  storage::detail::mover& moves;
  const std::filesystem::path& folder;
  std::string_view optimizer;
  state_layout state;
};

status save_shards(const checkpoint_call& call, const training_step& given);
result<training_step> load_shards(const checkpoint_call& call);

/// The weights and the state of a shard in the executor's memory.
inline std::array<byte_rows, 2> arrays_of(const trained_table& table) {
  const table_view& rows = table.weights();
  const tensor_view<float, 2>& state = table.state();
  return {{{const_cast<std::byte*>(rows.data), rows.rows, row_bytes(rows.layout, rows.width),
            rows.row_stride},
           {reinterpret_cast<std::byte*>(state.data), rows.rows, 4 * state.shape[1],
            4 * state.strides[0]}}};
}

/// Calls `copy(place, part)` for the parts of `packed`, which are the rows from `first` on.
template <class Copy>
status copy_packed(const byte_rows& rows, std::int64_t first, std::span<std::byte> packed,
                   const Copy& copy) {
  const std::int64_t step = rows.stride == rows.bytes ? std::ssize(packed) : rows.bytes;
  for (std::int64_t done = 0; done < std::ssize(packed); done += step) {
    ROWPOOL_TRY(
        copy(rows.row(first + done / rows.bytes), packed.subspan(to_size(done), to_size(step))));
  }
  return {};
}

}  // namespace rowpool::dist::detail
