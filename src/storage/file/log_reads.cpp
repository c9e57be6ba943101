#include "src/storage/file/log_reads.hpp"

#include <rowpool/storage/detail/checks.hpp>

namespace rowpool::storage::detail {

result<disk_reads> locate(const schema& tables, const catalog& rows, const log_writer* writer,
                          std::span<const rows_to_read> batches) {
  disk_reads reads{{}, std::vector<std::shared_ptr<const segment>>(rows.slots())};
  status outcome;
  for (const rows_to_read& batch : batches) {
    const std::size_t bytes = to_size(spec_of(tables, batch.table).record_bytes());
    for_each_id(rows.index(batch.table), batch.ids, [&](std::size_t i) {
      const auto where = rows.find(batch.table, batch.ids[i]);
      batch.found[i] = where ? 1 : 0;
      if (!where || !outcome || batch.records.empty()) {
        return;
      }
      std::shared_ptr<const segment>& source = reads.segments[where->slot];
      if (!source) {
        source = rows.at(where->slot).file;
      }
      const std::span<std::byte> record = batch.records.subspan(i * bytes, bytes);
      if (const std::byte* buffered = writer != nullptr ? writer->buffered(*where) : nullptr) {
        outcome = source->extract(buffered, where->offset, batch.ids[i], record);
      } else {
        reads.wanted.push_back({source.get(), where->offset, batch.ids[i], record});
      }
    });
  }
  ROWPOOL_TRY(outcome);
  return reads;
}

file_store_statistics statistics_of(const schema& tables, const catalog& rows,
                                    const batch_reader& reader) {
  file_store_statistics found{.live_bytes = rows.entry_bytes(tables.tables.size()),
                              .disk_bytes = rows.total(&catalog::listing::bytes)};
  found.journal_bytes = rows.entry_bytes(tables.tables.size() + 1) - found.live_bytes;
  for (int t = 0; t < std::ssize(tables.tables); ++t) {
    found.rows += rows.index(t).size();
    found.index_bytes += rows.index(t).bytes();
  }
  if (const std::vector<std::size_t> slots = rows.oldest_first(); !slots.empty()) {
    const auto oldest = rows.at(slots[0]).file->contents().open();
    found.direct_io = oldest && (*oldest)->is_direct();
  }
  found.io_uring = found.direct_io && reader.uses_io_uring();
  return found;
}

result<catalog> catalog_of(const shared_folder& folder, const manifest& commit, bool direct) {
  catalog rows(commit.schema, commit.segment_bytes);
  ROWPOOL_TRY(rows.advance(folder, commit, direct));
  return rows;
}

status verify_commit(const shared_folder& folder, const manifest& commit, bool direct) {
  for (const manifest::segment& each : commit.segments) {
    ROWPOOL_TRY(
        segment(folder, each.number, commit.identity, direct).verify(commit.schema, each.bytes));
  }
  return {};
}

std::shared_ptr<batch_reader> make_reader(const manifest& commit,
                                          const file_store_options& options) {
  return std::make_shared<batch_reader>(largest_entry(commit.schema),
                                        options.io_uring && options.direct_io);
}

result<pinned_commit> pinned_commit::take(const directory& folder,
                                          const std::function<result<manifest>()>& choose) {
  result<segment_pins> pins = segment_pins::take(folder);
  ROWPOOL_TRY(pins.status());
  result<manifest> commit = choose();
  ROWPOOL_TRY(commit ? pins->keep_only(commit->segment_numbers()) : commit.status());
  return pinned_commit{std::move(*commit), std::make_shared<const segment_pins>(std::move(*pins))};
}

}  // namespace rowpool::storage::detail
