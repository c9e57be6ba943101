#pragma once

// How rank 0 reads any rank's shards while they are published. All ranks take part in each
// question, so none waits for one that has failed.

#include <rowpool/io/detail/table_source.hpp>
#include <rowpool/storage/detail/mover.hpp>

#include "src/dist/local_tables.hpp"
#include "src/dist/peers.hpp"

namespace rowpool::dist::detail {

struct rank_view {
  const topology& all;
  const local_tables& own;
  peers& others;
  storage::detail::mover& moves;
};

/// Questions and answers are lists of 64-bit words.
enum class question : std::uint8_t {
  none,     ///< There are no more.
  summary,  ///< Whether it grows, a hash of its recipe, whether it is tracked, and its marks.
  ids,
  has,      ///< For some ids: whether it has each.
  changes,  ///< For some marks: how many ids were written, those ids, and the erased ones.
  rows,     ///< For some ids: their rows in the `travel_layout`.
};

/// Parts of a row travel as floats, since each has a scale of its own.
row_layout travel_layout(const topology& all, int table);

class shard_reader {
 public:
  using words = std::vector<std::int64_t>;

  explicit shard_reader(const rank_view& rank) : rank_(rank) {}

  /// Collective, and comes first.
  status open();

  /// On rank 0.
  result<words> ask(question what, int shard, words arguments = {});
  /// On rank 0, last. Returns the outcome as all ranks see it.
  status finish(const status& outcome);

  /// On the others, until rank 0 has finished.
  status serve();

 private:
  status open_own();
  result<words> exchange(const status& own, question& what, int shard, words arguments);
  result<words> answer(question what, int shard, std::span<const std::int64_t> arguments);

  rank_view rank_;
  std::vector<std::unique_ptr<io::detail::table_source>> sources_;  ///< By shard.
  std::vector<std::byte> fetched_;
  status failure_;  ///< That all ranks have returned with.
};

status publish_shards(const rank_view& rank, const std::filesystem::path& path,
                      const io::publish_options& options);

}  // namespace rowpool::dist::detail
