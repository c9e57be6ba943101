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

/// In the order that they are made, since each borrows from those before it.
struct detail::model_contents {
  std::shared_ptr<const void> memory;
  std::shared_ptr<const void> lock;
  model_parts parts;
  rowpool::plan plan;
  std::vector<mutable_table_view> writable;  ///< Empty if the model is mapped.
  name_index table_places;
  name_index feature_places;
};

namespace {

using namespace detail;
using byte_range = std::span<const std::byte>;

byte_range range_of(const void* first, std::int64_t bytes) {
  return {static_cast<const std::byte*>(first), static_cast<std::size_t>(bytes)};
}

/// Returns the memory that lookups read. The file may hold much else, such as an optimizer's state.
std::vector<byte_range> leave_mapped(const safetensors_file& file, model_contents& made) {
  made.memory = std::make_shared<safetensors_file>(file);
  std::vector<byte_range> used;
  for (const auto& [name, rows] : made.parts.tables) {
    const index_span& entries = rows.remap.entries;
    used.insert(used.end(), {range_of(rows.data, rows.rows * rows.row_stride),
                             range_of(rows.scales, rows.rows * rows.scale_stride),
                             range_of(rows.biases, rows.rows * rows.scale_stride),
                             range_of(entries.data(), entries.size() * entries.element_bytes())});
  }
  return used;
}

/// Moves the tables into one allocation, so that small tables and remappings get huge pages too.
/// Returns the memory that lookups read.
result<std::vector<byte_range>> copy_tables(const device& on, const file_reader& reader,
                                            const table_options& packing, model_contents& made) {
  std::vector<named_table>& tables = made.parts.tables;
  constexpr std::int64_t huge_page = 2 << 20;
  std::int64_t end = 0;
  std::vector<std::pair<std::int64_t, table_with_remap>> places;
  for (const auto& [name, from] : tables) {
    const auto parts = table_with_remap::measure(from, from.layout, packing);
    ROWPOOL_TRY(parts.status());
    places.emplace_back(end, *parts);
    end = round_up(end + parts->bytes(), table_alignment);
  }
  const bool on_host = on.is_host();
  ROWPOOL_TRY(on_host ? check_fits_in_memory(end) : status{});
  const auto memory =
      on.allocate(to_size(on_host ? round_up(end, huge_page) : end),
                  packing.huge_pages ? allocation::zeroed_huge : allocation::zeroed);
  ROWPOOL_TRY(memory.status());
  made.memory = *memory;
  for (std::size_t t = 0; t < tables.size(); ++t) {
    const auto& [start, parts] = places[t];
    const mutable_table_view& to = made.writable.emplace_back(parts.place(memory->get() + start));
    ROWPOOL_TRY(reader.read_table(tables[t].table, to, on_host ? nullptr : &on));
    tables[t].table = to;
  }
  return std::vector{range_of(memory->get(), end)};
}

status check_options(const model_options& options, bool on_device) {
  if (on_device && (options.map || options.lock)) {
    return invalid(
        options.map ? "map" : "lock",
        " is set, but a model on a GPU is copied to its memory; expected it only for the CPU");
  }
  const table_options usual;
  if (options.map && (options.repack || options.packing.row_alignment != usual.row_alignment ||
                      options.packing.huge_pages != usual.huge_pages)) {
    return invalid("map leaves the tables as they are in the file; expected no ",
                   options.repack ? "repack" : "packing");
  }
  return {};
}

}  // namespace

model::model(std::shared_ptr<const detail::model_contents> opened)
    : contents_(std::move(opened)),
      plan_(internals::make<rowpool::plan>(std::shared_ptr<const plan_state>(
          contents_, internals::state_of(contents_->plan).get()))) {}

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
  return find_named(contents_->parts.tables, contents_->table_places, "table", name);
}

result<std::size_t> model::find_feature(std::string_view name) const {
  return find_named(contents_->parts.features, contents_->feature_places, "feature", name);
}

result<model> open_model(const any_executor& exec, const std::filesystem::path& path,
                         const model_options& options) {
  const device& on = device_of(exec);
  ROWPOOL_TRY(check_options(options, !on.is_host()));
  return catch_out_of_memory(path.native(), [&]() -> result<model> {
    const auto reader = file_reader::open(path);
    ROWPOOL_TRY(reader.status());
    auto parts = read_model(reader->file());
    ROWPOOL_TRY(parts.status());
    const auto made = std::make_shared<model_contents>();
    made->parts = std::move(*parts);
    made->table_places = index_names(made->parts.tables);
    made->feature_places = index_names(made->parts.features);
    const auto used = options.map ? leave_mapped(reader->file(), *made)
                                  : copy_tables(on, *reader, options.packing, *made);
    ROWPOOL_TRY(
        about(on.is_host() ? suggest_mapping(used.status(), "model_options::map") : used.status(),
              path.string()));
    const auto planned =
        rowpool::make_plan(on, made->parts.bare_tables(), made->parts.bare_features());
    ROWPOOL_TRY(about(planned.status(), path.string()));
    made->plan = *planned;
    if (options.lock) {
      const auto locked = lock_pages(*used);
      ROWPOOL_TRY(about(locked.status(), path.string()));
      made->lock = *locked;
    } else if (options.prefault && options.map) {
      std::ranges::for_each(*used, prefault_pages);
    }
    return internals::make<model>(made);
  });
}

result<live_plan> make_live_plan(const any_executor& exec, const model& opened) {
  const std::span<const feature> features = opened.plan().features();
  result<live_plan> made =
      rowpool::make_live_plan(exec, opened.live_tables(), {features.begin(), features.end()});
  ROWPOOL_TRY(made.status());
  internals::state_of(*made)->owner = std::make_shared<model>(opened);
  return made;
}

}  // namespace rowpool::io
