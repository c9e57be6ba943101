#include "benchmarks/bench/inputs/stored_tables.hpp"

#include <zlib.h>

#include <cmath>
#include <cstring>
#include <numeric>

#include <rowpool/storage/in_place.hpp>
#include <rowpool/tables/quantize.hpp>

#include "benchmarks/bench/flags/unused_flags.hpp"
#include "benchmarks/bench/inputs/random_rows.hpp"
#include "benchmarks/bench/report/progress.hpp"
#include "benchmarks/bench/report/report.hpp"

namespace rowpool::bench {
namespace {

void check_ids_are_rows(const table_set& tables) {
  for (const auto& [name, rows] : tables.named()) {
    if (rows.remap.kind != remap_kind::none || (tables.file() && tables.file()->has_ids(name))) {
      refuse("table '{}' is remapped or lists its ids, which --store cannot keep", name);
    }
  }
}

/// Calls `visit(ids, records, their weights)` for one slice of a table after another.
template <class Visit>
void for_each_slice(const storage::table_spec& spec, std::int64_t rows, const Visit& visit) {
  const std::int64_t slice_rows = detail::ceil_div(1 << 20, spec.record_bytes());
  std::vector<std::byte> records;
  std::vector<std::int64_t> ids;
  for (std::int64_t first = 0; first < rows; first += slice_rows) {
    ids.resize(static_cast<std::size_t>(std::min(slice_rows, rows - first)));
    std::iota(ids.begin(), ids.end(), first);
    records.resize(ids.size() * static_cast<std::size_t>(spec.record_bytes()));
    mutable_table_view slice(records.data(), std::ssize(ids), spec.width, spec.layout);
    slice.row_stride = spec.record_bytes();
    visit(ids, records, slice);
  }
}

/// Of tables as they lie in a file.
std::uint32_t checksum_of(const table_set& tables) {
  uLong sum = 0;
  for (const auto& [name, rows] : tables.named()) {
    for (const auto& [start, stride] : {std::pair(rows.data, rows.row_stride),
                                        {rows.scales, rows.scale_stride},
                                        {rows.biases, rows.scale_stride}}) {
      // With a null pointer, zlib would start again.
      if (start != nullptr) {
        sum = crc32_z(sum, reinterpret_cast<const Bytef*>(start),
                      static_cast<std::size_t>(rows.rows * stride));
      }
    }
  }
  return static_cast<std::uint32_t>(sum);
}

bool has_generated_names(const storage::schema& tables) {
  const std::vector<workload::table_shape> sizes(tables.tables.size());
  return std::ranges::equal(table_set::shapes(sizes, {}).named(), tables.tables, {},
                            &io::named_table::name, &storage::table_spec::name);
}

/// Whether a store with no mark is one that `train` generated. Its weights then still have the
/// signs that its seed gave them, far more often than chance allows.
bool was_generated_by_train(const storage::row_reader& store) {
  const storage::schema& tables = store.schema();
  if (tables.optimizer.empty() || !has_generated_names(tables)) {
    return false;
  }
  constexpr double enough = 1 << 16;
  double values = 0;
  double lead = 0;
  for (std::size_t t = 0; t < tables.tables.size() && values < enough; ++t) {
    const storage::table_spec& spec = tables.tables[t];
    random_rows seeded(tables.seed, t);
    const std::int64_t rows =
        std::min(spec.rows.value_or(0), detail::ceil_div(1 << 16, spec.width));
    for_each_slice(spec, rows,
                   [&](const auto& ids, auto& records, const mutable_table_view& slice) {
                     store.get({static_cast<int>(t), ids, records}).throw_if_error();
                     std::vector<float> now(static_cast<std::size_t>(slice.rows * slice.width));
                     std::vector<float> first(now.size());
                     dequantize(cpu::executor(), slice, view(now.data(), slice.rows, slice.width))
                         .throw_if_error();
                     seeded.fill({}, view(first.data(), slice.rows, slice.width));
                     for (std::size_t i = 0; i < now.size(); ++i, ++values) {
                       lead += now[i] * first[i] > 0 ? 1 : -1;
                     }
                   });
  }
  // Six standard deviations.
  return lead > 6 * std::sqrt(values);
}

/// Opens nothing for writing, which would already discard what is not committed.
void check_made_by_train(const store_flags& flags, const std::optional<store_mark>& mark) {
  if (mark ? mark->holds_for(flags.folder)
           : !holds_store(flags.folder) || was_generated_by_train(*open_filled(flags, false))) {
    return;
  }
  refuse("{}: {}, and train would commit its own gradients to it; pass a new folder as --store",
         flags.folder,
         mark ? "another program has changed this store"
              : "rowpool-bench train did not make this store");
}

}  // namespace

stored_tables::stored_tables(const command_options& options, bool trains)
    : options_(options), trains_(trains) {
  const std::optional<store_mark> mark = store_mark::read(options.store.folder);
  if (trains) {
    check_made_by_train(options.store, mark);
  }
  rows_ = open_filled(options.store, trains);
  if (rows_ && trains) {
    claim_ = std::make_unique<store_claim>(options.store.folder, mark ? mark->source : 0);
  }
  if (rows_) {
    first_step_ = rows_->last_commit().step.count;
    check_trainable(rows_->schema());
  }
}

stored_tables::stored_tables(const command_options& options, const table_file& in_place)
    : options_(options),
      trains_(false),
      rows_(storage::open_in_place(options.tables.file,
                                   {{in_place.names().begin(), in_place.names().end()},
                                    !options.store.buffered,
                                    !options.store.no_io_uring})
                .value()) {}

void stored_tables::describe(report& out) const {
  if (options_.store.in_place) {
    out.line("store", options_.tables.file + ", in place");
    out.field("in_place", true);
  } else {
    describe_store(options_.store, dynamic_cast<const storage::file_store&>(*rows_), fill_seconds_,
                   out);
  }
}

bool stored_tables::has_real_tables() const {
  return rows_ && !has_generated_names(rows_->schema());
}

void stored_tables::check_trainable(const storage::schema& tables) const {
  const training_flags& flags = options_.training;
  if (!trains_) {
    return;
  }
  for (const storage::table_spec& each : tables.tables) {
    if (!detail::takes_any_value(each.layout.format)) {
      refuse("table '{}' is {}; only fp32, fp16 and bf16 can be trained", each.name,
             to_string(each.layout.format));
    }
    if (const std::int64_t needed = flags.state().columns(each.width);
        needed != each.state_columns) {
      refuse("{}: table '{}' has {} columns of optimizer state; {} needs {}", options_.store.folder,
             each.name, each.state_columns, flags.optimizer_name(), needed);
    }
  }
}

storage::schema stored_tables::schema_for(const table_set& source) const {
  const training_flags& flags = options_.training;
  storage::schema made{.optimizer = std::string(trains_ ? flags.optimizer_name() : ""),
                       .seed = options_.seed};
  for (const auto& [name, rows] : source.named()) {
    made.tables.push_back({name, rows.rows, rows.width, stored_layout(options_.tables, rows.layout),
                           trains_ ? flags.state().columns(rows.width) : 0});
  }
  return made;
}

void stored_tables::fill(const cpu::executor& exec, const table_set& source) {
  check_ids_are_rows(source);
  const storage::schema tables = schema_for(source);
  check_trainable(tables);
  rows_ = open_to_fill(options_.store, tables);
  if (trains_) {
    claim_ = std::make_unique<store_claim>(options_.store.folder, checksum_of(source));
  }
  progress shown("filling " + options_.store.folder, source.rows());
  fill_seconds_ = seconds_of([&] {
    for (std::size_t t = 0; t < tables.tables.size(); ++t) {
      const io::named_table& from = source.named()[t];
      random_rows seeded(options_.seed, t);
      for_each_slice(tables.tables[t], from.table.rows,
                     [&](const auto& ids, const auto& records, const mutable_table_view& to) {
                       if (source.file()) {
                         detail::about(quantize_into(exec, from.table.slice(ids[0], to.rows), to),
                                       options_.tables.file, ": table '", from.name, "' from row ",
                                       ids[0])
                             .throw_if_error();
                       } else {
                         seeded.fill(exec, to);
                       }
                       rows_->put({static_cast<int>(t), ids, records}).throw_if_error();
                       shown.add(to.rows);
                     });
    }
    rows_->commit().throw_if_error();
  });
  if (!trains_) {
    store_mark::remove(options_.store.folder);
  }
}

void stored_tables::check_shapes(std::span<const workload::table_shape> asked) const {
  const std::vector<storage::table_spec>& tables = rows_->schema().tables;
  if (!asked.empty() && asked.size() != tables.size()) {
    refuse("{} has {} tables, but {} has {}", options_.store.folder, tables.size(),
           options_.tables.file.empty() ? "the config" : options_.tables.file, asked.size());
  }
  options_.tables.check_lists(tables.size());
  for (std::size_t t = 0; t < tables.size(); ++t) {
    check_table_agrees(options_, tables[t], t,
                       asked.empty() ? std::nullopt : std::optional(asked[t]));
  }
}

void stored_tables::check_rows(const cpu::executor& exec, const table_set& from_file) const {
  for (std::size_t t = 0; t < from_file.named().size(); ++t) {
    const io::named_table& from = from_file.named()[t];
    const storage::table_spec& spec = rows_->schema().tables[t];
    const auto bytes = static_cast<std::size_t>(row_bytes(spec.layout, spec.width));
    for_each_slice(
        spec, from.table.rows, [&](const auto& ids, auto& records, const table_view& stored) {
          rows_->get({static_cast<int>(t), ids, records}).throw_if_error();
          table expected = table::zeros(stored.rows, spec.width, spec.layout).value();
          quantize_into(exec, from.table.slice(ids[0], stored.rows), expected.mutable_view())
              .throw_if_error();
          for (std::int64_t r = 0; r < stored.rows; ++r) {
            if (from.name != spec.name ||
                std::memcmp(stored.row(r), expected.view().row(r), bytes) != 0) {
              refuse(
                  "{}: table '{}' is not '{}' of {}; leave out --tables to use the "
                  "store as it stands",
                  options_.store.folder, spec.name, from.name, options_.tables.file);
            }
          }
        });
  }
}

void stored_tables::check_agrees(const cpu::executor& exec, const table_set& from_file) const {
  check_ids_are_rows(from_file);
  check_shapes(from_file.sizes());
  // Training has changed the rows, so only the mark can tell where they came from.
  const std::optional<store_mark> mark = store_mark::read(options_.store.folder);
  if (from_file.file() && !(mark && mark->source == checksum_of(from_file))) {
    check_rows(exec, from_file);
  }
  if (!trains_ && !options_.requests.file().empty() && options_.seed != rows_->schema().seed) {
    refuse_flags(options_, {"--seed"}, "on a store that exists");
  }
}

table_set stored_tables::shapes() const {
  std::vector<io::named_table> named;
  for (const storage::table_spec& each : rows_->schema().tables) {
    const std::int64_t rows =
        each.rows.value_or(options_.tables.rows.of(named.size(), table_flags::default_rows));
    named.push_back({each.name, {nullptr, rows, each.width, each.layout}});
  }
  return table_set::shapes(std::move(named));
}

void stored_tables::take_excerpts(std::vector<std::vector<std::int64_t>> ids) {
  for (std::size_t t = 0; t < ids.size(); ++t) {
    excerpts_.emplace_back(*rows_, static_cast<int>(t),
                           rows_->schema().tables[t].rows.value_or(detail::int64_max),
                           std::move(ids[t]));
  }
}

}  // namespace rowpool::bench
