// Ranks write a new generation beside the old, and the manifest then switches to it at once.

#include <random>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/tiers_access.hpp>

#include "src/dist/buffer.hpp"
#include "src/dist/checkpoint.hpp"
#include "src/support/catching.hpp"
#include "src/support/files.hpp"

namespace rowpool::dist::detail {
namespace {

using io::detail::row_maker;
using io::detail::streamed_table;

/// 0 if the folder has no checkpoint. One that cannot be read is not written over.
result<std::int64_t> last_generation(const std::filesystem::path& folder) {
  ROWPOOL_TRY(make_folders(folder));
  if (!std::filesystem::exists(manifest::path_in(folder))) {
    return 0;
  }
  const result<manifest> last = manifest::read(folder);
  ROWPOOL_TRY(last.status());
  return last->generation;
}

result<streamed_table> stream_from_memory(const trained_table& table, mover& moves) {
  const auto maker = [&](byte_rows from) -> row_maker {
    return [from, &moves](std::int64_t first, std::span<std::byte> to) {
      return copy_packed(from, first, to, [&](const std::byte* place, std::span<std::byte> part) {
        return moves.fetch(part.data(), place, part.size());
      });
    };
  };
  const auto [weights, state] = arrays_of(table);
  const table_view& shape = table.weights();
  streamed_table made{{}, {nullptr, shape.rows, shape.width, shape.layout}, maker(weights), {}};
  if (state.bytes > 0) {
    made.parts.push_back({".state", "F32", table.state().shape[1], maker(state)});
  }
  auto log = io::detail::log_of(table);
  ROWPOOL_TRY(log.status());
  made.changes = std::move(*log);
  return made;
}

status write_own(const checkpoint_call& call, const manifest& next, const training_step& step) {
  const local_tables& own = call.own;
  std::optional<storage::snapshot> stored;
  if (own.trains(in_tiers)) {
    const result<storage::snapshot> taken = own.tiers->snapshot();
    ROWPOOL_TRY(taken.status());
    stored = *taken;
  }
  std::vector<streamed_table> tables;
  io::metadata notes = next.stamp();
  for (const own_shard& each : own.shards) {
    if (each.frozen) {
      continue;
    }
    result<streamed_table> made =
        each.where == in_memory ? stream_from_memory(own.rows_of(each), call.moves)
                                : storage::detail::snapshot_access::stream(*stored, each.table);
    ROWPOOL_TRY(made.status());
    made->name = tensor_of(each.number);
    tables.push_back(std::move(*made));
    if (each.where == in_tiers) {
      notes[decays_key(each.number)] =
          concat(storage::detail::tiers_access::decays(*own.tiers, each.table));
    }
  }
  return io::detail::save_streamed(file_of(call.folder, next.generation, call.others.rank()),
                                   tables, call.optimizer, step, std::move(notes));
}

status publish(const checkpoint_call& call, const manifest& next) {
  for (int rank = 1; rank < call.others.ranks(); ++rank) {
    if (const auto file = next.open_file(call.folder, rank); !file) {
      return fail(errc::io_error, "it cannot see what rank ", rank, " wrote (",
                  file.status().message(), "); expected a folder that all ranks share");
    }
  }
  ROWPOOL_TRY(next.write(call.folder));
  keep_only(call.folder, next.generation);
  return {};
}

/// Rank 0 gives the next generation, and the save's id.
result<peer_values> propose(const checkpoint_call& call, const training_step& step) {
  ROWPOOL_TRY(storage::detail::check_step(step));
  ROWPOOL_TRY(call.own.check_state(call.all, call.optimizer, call.state));
  if (call.others.rank() != 0) {
    return peer_values{};
  }
  const result<std::int64_t> last = last_generation(call.folder);
  ROWPOOL_TRY(last.status());
  std::random_device source;
  return peer_values{*last + 1, std::uniform_int_distribution<std::int64_t>()(source)};
}

}  // namespace

status save_shards(const checkpoint_call& call, const training_step& given) {
  peers& others = call.others;
  training_step step;
  const result<peer_values> own = catching([&]() -> result<peer_values> {
    ROWPOOL_TRY(read_step(call.moves, given, step));
    return propose(call, step);
  });
  ROWPOOL_TRY(others.agree(collective::save, own.status(),
                           {{"the optimizer", std::string(call.optimizer)}, term_for(step)},
                           std::vector(to_size(others.ranks()), own ? *own : peer_values{})));
  const manifest next{others.values_from(0)[0], concat(others.values_from(0)[1]), call.all.whole,
                      call.all.shards};
  const status written =
      others.agree(collective::save, catching([&] { return write_own(call, next, step); }));
  // If only the transport failed, rank 0 may be publishing this file.
  if (others.any_refused()) {
    std::error_code ignored;
    std::filesystem::remove(file_of(call.folder, next.generation, others.rank()), ignored);
  }
  ROWPOOL_TRY(written);
  return others.agree(collective::save, others.rank() == 0
                                            ? catching([&] { return publish(call, next); })
                                            : status{});
}

}  // namespace rowpool::dist::detail
