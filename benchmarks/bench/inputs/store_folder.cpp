#include "benchmarks/bench/inputs/store_folder.hpp"
#include <rowpool/formats/detail/table_arrays.hpp>

#include <fstream>

#include "benchmarks/bench/inputs/store_mark.hpp"
#include "benchmarks/bench/inputs/table_set.hpp"
#include "benchmarks/bench/report/report.hpp"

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

std::string describe_layout(const row_layout& layout) {
  return !has_scales(layout.format)
             ? std::string(to_string(layout.format))
             : fmt::format("{} with {} scales at the {}", to_string(layout.format),
                           detail::name_of(layout.scale_type, detail::scale_type_names),
                           detail::name_of(layout.scales, detail::placement_names));
}

}  // namespace

bool holds_store(const fs::path& folder) {
  const auto starts_with = [&](const char* name, std::string_view magic) {
    std::error_code absent;
    std::string start(magic.size(), ' ');
    return fs::is_regular_file(folder / name, absent) &&
           std::ifstream(folder / name).read(start.data(), std::ssize(start)) && start == magic;
  };
  return starts_with("CURRENT", "MANIFEST-") || starts_with("MANIFEST", "ROWPOOLS");
}

std::shared_ptr<storage::file_store> open_filled(const store_flags& flags, bool writes) {
  if (std::error_code absent; !fs::exists(fs::path(flags.folder) / "MANIFEST", absent)) {
    return nullptr;
  }
  auto store = storage::reopen_file_store(flags.folder, options_of(flags, writes)).value();
  const std::optional<store_mark> mark = store_mark::read(flags.folder);
  return store->last_commit().number == 0 && mark && mark->holds_for(flags.folder) ? nullptr
                                                                                   : store;
}

std::shared_ptr<storage::file_store> open_to_fill(const store_flags& flags,
                                                  const storage::schema& tables) {
  require_disk(flags.folder, tables);
  auto store = storage::open_file_store(flags.folder, tables, options_of(flags, true)).value();
  if (store->last_commit().number > 0) {
    refuse("{}: another program made a store there meanwhile", flags.folder);
  }
  store_mark().write(flags.folder);
  return store;
}

void check_table_agrees(const command_options& options, const storage::table_spec& stored,
                        std::size_t number, const std::optional<workload::table_shape>& asked) {
  const table_flags& flags = options.tables;
  const std::int64_t rows = asked ? asked->rows : flags.rows.of(number, stored.rows.value_or(0));
  const std::int64_t width = asked ? asked->width : flags.widths.of(number, stored.width);
  const std::string layout = describe_layout(stored_layout(flags, stored.layout));
  if (rows != stored.rows.value_or(rows) || width != stored.width ||
      layout != describe_layout(stored.layout)) {
    refuse("{}: table '{}' is {} x {} {}; the flags ask for {} x {} {}", options.store.folder,
           stored.name, stored.rows.value_or(rows), stored.width, describe_layout(stored.layout),
           rows, width, layout);
  }
}

row_layout stored_layout(const table_flags& flags, const row_layout& source) {
  return detail::with_scales_inside(requested_layout(flags, source));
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
