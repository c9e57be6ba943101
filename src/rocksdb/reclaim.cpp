#include "src/rocksdb/reclaim.hpp"

#include <rowpool/storage/detail/checks.hpp>

#include "src/support/disk/reserve.hpp"

namespace rowpool::storage::detail::rocks {
namespace {

reserve reserve_of(const locked_folder& folder) { return {*folder.files(), folder.drive()}; }

std::int64_t available_bytes(const locked_folder& folder) {
  return folder.drive().free_bytes(*folder.files()) + reserve_of(folder).bytes();
}

/// A step writes no more than it reads. By default that is a file of 64 MiB and ten or so below it.
std::int64_t step_bytes(const checkpoint& commit) {
  return round_up(std::min(commit.bytes, std::int64_t{1} << 30), std::int64_t{64} << 10);
}

status compact_in_steps(locked_folder& folder, database& rows, bool all) {
  for (bool more = true; more;) {
    const result<bool> merged = rows.compact_some();
    if (!merged || !*merged) {
      return merged.status();
    }
    const result<checkpoint> next = rows.capture();
    ROWPOOL_TRY(next ? folder.publish(next->state) : next.status());
    folder.keep_only(next->files);
    ROWPOOL_TRY(rows.discard_obsolete());
    more = all || is_short_of_space(folder, *next);
  }
  return {};
}

}  // namespace

bool is_short_of_space(const locked_folder& folder, const checkpoint& commit) {
  return reserve_of(folder).was_disk_full() || available_bytes(folder) < 2 * step_bytes(commit);
}

status reclaim(locked_folder& folder, rocksdb::Options options, const checkpoint& commit) {
  const bool was_full = reserve_of(folder).was_disk_full();
  reserve_of(folder).release();
  folder.keep_only(commit.files);
  ROWPOOL_TRY(folder.sweep());
  options.disable_auto_compactions = true;
  const database::opened rows = database::open_writer(folder, std::move(options), &commit.state);
  const status outcome = rows ? compact_in_steps(folder, **rows, was_full) : rows.status();
  // A step that does not fit leaves the commit as it was, and smaller changes may still fit.
  return is_disk_full(outcome) ? status{} : outcome;
}

void refill_reserve(const locked_folder& folder, const checkpoint& commit) {
  // The other half is for erasures, which are how a store that is all live gets room.
  reserve_of(folder).refill(std::min(step_bytes(commit), available_bytes(folder) / 2));
}

}  // namespace rowpool::storage::detail::rocks
