// Puts an opened model's tables where its options say, and keeps them there.

#include <algorithm>

#include <rowpool/io/model.hpp>
#include <rowpool/lookup/detail/live/state.hpp>
#include <rowpool/tables/detail/table_memory.hpp>

#include "src/io/file_reader.hpp"
#include "src/io/format.hpp"
#include "src/io/memory.hpp"
#include "src/io/model_file.hpp"

namespace rowpool::io {
namespace {

namespace core = rowpool::detail;
using byte_range = std::span<const std::byte>;
using detail::about;

/// Tables, with what owns their memory and the parts of it that lookups read.
struct placed_tables {
  std::shared_ptr<const void> owner;
  std::vector<byte_range> on_host{};
  std::vector<mutable_table_view> writable{};
};

byte_range range_of(const void* first, std::int64_t bytes) {
  return {static_cast<const std::byte*>(first), static_cast<std::size_t>(bytes)};
}

byte_range bytes_of(const index_span& entries) {
  return range_of(entries.data(), entries.size() * entries.element_bytes());
}

/// The file may hold much else, such as an optimizer's state.
placed_tables leave_mapped(const safetensors_file& file, std::span<const named_table> tables) {
  placed_tables placed{std::make_shared<safetensors_file>(file)};
  for (const auto& [name, rows] : tables) {
    placed.on_host.insert(
        placed.on_host.end(),
        {range_of(rows.data, rows.rows * rows.row_stride),
         range_of(rows.scales, rows.rows * rows.scale_stride),
         range_of(rows.biases, rows.rows * rows.scale_stride), bytes_of(rows.remap.entries)});
  }
  return placed;
}

/// Points `tables` at one allocation, so that small tables and remappings get huge pages too.
result<placed_tables> copy_tables(const core::device& on, const detail::file_reader& reader,
                                  std::span<named_table> tables, const table_options& packing) {
  constexpr std::int64_t huge_page = 2 << 20;
  std::int64_t end = 0;
  std::vector<std::pair<std::int64_t, core::table_with_remap>> places;
  for (const auto& [name, from] : tables) {
    const auto parts = core::table_with_remap::measure(from, from.layout, packing);
    ROWPOOL_TRY(parts.status());
    places.emplace_back(end, *parts);
    end = core::round_up(end + parts->bytes(), core::table_alignment);
  }
  const bool on_host = on.is_host();
  ROWPOOL_TRY(on_host ? detail::check_fits_in_memory(end) : status{});
  const auto memory =
      on.allocate(core::to_size(on_host ? core::round_up(end, huge_page) : end),
                  packing.huge_pages ? core::allocation::zeroed_huge : core::allocation::zeroed);
  ROWPOOL_TRY(memory.status());
  placed_tables placed{*memory};
  if (on_host) {
    placed.on_host.push_back(range_of(memory->get(), end));
  }
  for (std::size_t t = 0; t < tables.size(); ++t) {
    const auto& [start, parts] = places[t];
    const mutable_table_view& to = placed.writable.emplace_back(parts.place(memory->get() + start));
    ROWPOOL_TRY(reader.read_table(tables[t].table, to, on_host ? nullptr : &on));
    tables[t].table = to;
  }
  return placed;
}

status check_options(const model_options& options, bool on_device) {
  if (on_device && (options.map || options.lock)) {
    return core::invalid(
        options.map ? "map" : "lock",
        " is set, but a model on a GPU is copied to its memory; expected it only for the CPU");
  }
  const table_options usual;
  if (options.map && (options.repack || options.packing.row_alignment != usual.row_alignment ||
                      options.packing.huge_pages != usual.huge_pages)) {
    return core::invalid("map leaves the tables as they are in the file; expected no ",
                         options.repack ? "repack" : "packing");
  }
  return {};
}

result<placed_tables> place(const core::device& on, const detail::file_reader& reader,
                            std::span<named_table> tables, const model_options& options) {
  if (options.map) {
    return leave_mapped(reader.file(), tables);
  }
  auto placed = copy_tables(on, reader, tables, options.packing);
  ROWPOOL_TRY(on.is_host() ? detail::suggest_mapping(placed.status(), "model_options::map")
                           : placed.status());
  return placed;
}

}  // namespace

/// In the order that they are made, since each borrows from those before it.
struct detail::model_contents {
  std::shared_ptr<const void> memory;
  std::shared_ptr<const void> lock;
  detail::model_parts parts;
  rowpool::plan plan;
  std::vector<mutable_table_view> writable;  ///< Empty if the model is mapped.
  detail::name_index table_places = detail::index_names(parts.tables);
  detail::name_index feature_places = detail::index_names(parts.features);
};

model::model(std::shared_ptr<const detail::model_contents> opened)
    : contents_(std::move(opened)),
      plan_(core::internals::make<rowpool::plan>(std::shared_ptr<const core::plan_state>(
          contents_, core::internals::state_of(contents_->plan).get()))) {}

std::span<const named_table> model::tables() const { return contents_->parts.tables; }

std::vector<live_table> model::live_tables() const {
  std::vector<live_table> all;
  for (std::size_t t = 0; t < tables().size(); ++t) {
    all.push_back(contents_->writable.empty() ? live_table(tables()[t].table, contents_)
                                              : live_table(contents_->writable[t], contents_));
  }
  return all;
}

std::span<const named_feature> model::features() const { return contents_->parts.features; }

result<std::size_t> model::find_table(std::string_view name) const {
  return detail::find_named(contents_->parts.tables, contents_->table_places, "table", name);
}

result<std::size_t> model::find_feature(std::string_view name) const {
  return detail::find_named(contents_->parts.features, contents_->feature_places, "feature", name);
}

result<model> open_model(const any_executor& exec, const std::filesystem::path& path,
                         const model_options& options) {
  const core::device& on = core::device_of(exec);
  ROWPOOL_TRY(check_options(options, !on.is_host()));
  return core::catch_out_of_memory(path.native(), [&]() -> result<model> {
    const auto reader = detail::file_reader::open(path);
    ROWPOOL_TRY(reader.status());
    auto parts = detail::read_model(reader->file());
    ROWPOOL_TRY(parts.status());
    const auto placed = place(on, *reader, parts->tables, options);
    ROWPOOL_TRY(about(placed.status(), path.string()));
    const auto made = rowpool::make_plan(on, parts->bare_tables(), parts->bare_features());
    ROWPOOL_TRY(about(made.status(), path.string()));

    std::shared_ptr<const void> lock;
    if (options.lock) {
      const auto locked = detail::lock_pages(placed->on_host);
      ROWPOOL_TRY(about(locked.status(), path.string()));
      lock = *locked;
    } else if (options.prefault && options.map) {
      std::ranges::for_each(placed->on_host, detail::prefault_pages);
    }
    return core::internals::make<model>(std::make_shared<detail::model_contents>(
        detail::model_contents{placed->owner, lock, std::move(*parts), *made, placed->writable}));
  });
}

result<live_plan> make_live_plan(const any_executor& exec, const model& opened) {
  const std::span<const feature> features = opened.plan().features();
  result<live_plan> made =
      rowpool::make_live_plan(exec, opened.live_tables(), {features.begin(), features.end()});
  ROWPOOL_TRY(made.status());
  core::internals::state_of(*made)->owner = std::make_shared<model>(opened);
  return made;
}

}  // namespace rowpool::io
