#include "benchmarks/cli/store_folder.hpp"

#include "benchmarks/cli/report.hpp"
#include "benchmarks/cli/table_set.hpp"

namespace rowpool::bench {
namespace {

namespace fs = std::filesystem;

storage::file_store_options options_of(const store_flags& flags, bool writes) {
  return {!writes, !flags.buffered, !flags.no_io_uring};
}

void require_disk(const fs::path& folder, const storage::schema& tables) {
  double bytes = 0;
  for (const storage::table_spec& each : tables.tables) {
    bytes += static_cast<double>(each.rows.value_or(0)) * static_cast<double>(each.record_bytes());
  }
  std::error_code unknown;
  fs::path place = fs::absolute(folder, unknown);
  while (place.has_relative_path() && !fs::exists(place, unknown)) {
    place = place.parent_path();
  }
  const auto free = static_cast<double>(fs::space(place, unknown).available);
  if (!unknown && bytes > free) {
    throw error(errc::io_error,
                fmt::format("the store would take {:.1f} GB; the disk of {} has {:.1f} free",
                            bytes / 1e9, folder.string(), free / 1e9));
  }
}

}  // namespace

std::shared_ptr<storage::file_store> open_filled(const store_flags& flags, bool writes) {
  if (std::error_code absent; !fs::exists(fs::path(flags.folder) / "MANIFEST", absent)) {
    return nullptr;
  }
  auto store = storage::reopen_file_store(flags.folder, options_of(flags, writes)).value();
  return store->last_commit().number > 0 ? store : nullptr;
}

std::shared_ptr<storage::file_store> open_to_fill(const store_flags& flags,
                                                  const storage::schema& tables) {
  require_disk(flags.folder, tables);
  return storage::open_file_store(flags.folder, tables, options_of(flags, true)).value();
}

row_layout stored_layout(const table_flags& flags, const row_layout& source) {
  row_layout layout = requested_layout(flags, source);
  if (has_scales(layout.format) && layout.scales == scale_placement::separate) {
    layout.scales = scale_placement::front;
  }
  return layout;
}

void describe_store(const store_flags& flags, const storage::file_store& store, double fill_seconds,
                    report& out) {
  const storage::file_store_statistics found = store.statistics();
  out.line("store",
           fmt::format("{}, {}: {:.1f} MB, read {} by {}", flags.folder,
                       fill_seconds > 0 ? "filled in " + duration(fill_seconds) : "as it stood",
                       static_cast<double>(found.disk_bytes) / 1e6,
                       found.direct_io ? "directly" : "through the page cache",
                       found.io_uring ? "io_uring" : "threads"));
  out.field("filled", fill_seconds > 0);
  out.field("disk_bytes", found.disk_bytes);
  out.field("index_bytes", found.index_bytes);
  out.field("direct_io", found.direct_io);
  out.field("io_uring", found.io_uring);
}

}  // namespace rowpool::bench
