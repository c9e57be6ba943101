// Puts an opened model's tables where its options say, and keeps them there.

#include <algorithm>
#include <bit>
#include <iterator>

#include <rowpool/io/model.hpp>
#include <rowpool/lookup/detail/live/state.hpp>
#include <rowpool/tables/detail/growing_rows.hpp>
#include <rowpool/tables/detail/table_memory.hpp>

#include "src/io/file_reader.hpp"
#include "src/io/format.hpp"
#include "src/io/memory.hpp"
#include "src/io/model_file.hpp"
#include "src/io/publication.hpp"

namespace rowpool::io {

/// In the order that they are made, since each borrows from those before it.
struct detail::model_contents {
  std::shared_ptr<const void> memory;  ///< Of all but the copies of tables with keys.
  std::vector<live_table> live;        ///< Each with the memory that it reads.
  std::shared_ptr<const void> lock;
  model_parts parts;
  rowpool::plan plan;
  name_index table_places;
  name_index feature_places;
};

namespace {

using namespace detail;
using byte_range = std::span<const std::byte>;

byte_range range_of(const void* first, std::int64_t bytes) {
  return {static_cast<const std::byte*>(first), static_cast<std::size_t>(bytes)};
}

void add_ranges(const table_view& rows, std::vector<byte_range>& used) {
  const index_span& entries = rows.remap.entries;
  used.insert(used.end(),
              {range_of(rows.data, rows.rows * rows.row_stride),
               range_of(rows.scales, rows.rows * rows.scale_stride),
               range_of(rows.biases, rows.biases != nullptr ? rows.rows * rows.scale_stride : 0),
               range_of(entries.data(), entries.size() * entries.element_bytes())});
}

/// Returns the memory that lookups read. The file may hold much else, such as an optimizer's state.
std::vector<byte_range> leave_mapped(const tensor_file& file, model_contents& made) {
  made.memory = std::make_shared<tensor_file>(file);
  std::vector<byte_range> used;
  for (const auto& [name, rows] : made.parts.tables) {
    made.live.emplace_back(rows, made.memory);
    add_ranges(rows, used);
  }
  for (const named_feature& each : made.parts.features) {
    used.push_back(std::as_bytes(each.feature.position_weights));
  }
  return used;
}

/// A table with keys has its rows and its index apart, so that each is freed if it is outgrown. On
/// the host the rows have room to double, if the system grants the addresses.
result<live_table> place_keyed(const device& on, const table_view& from,
                               const table_options& packing) {
  result<roomy_rows> rows =
      allocate_like(on, from, on.is_host() ? capacity_for(on, from.rows) : from.rows, packing);
  if (!rows) {
    rows = allocate_like(on, from, from.rows, packing);
  }
  const auto index =
      rows ? on.allocate(8 * to_size(from.remap.entries.size()),
                         packing.huge_pages ? allocation::zeroed_huge : allocation::zeroed)
           : rows.status();
  ROWPOOL_TRY(index.status());
  mutable_table_view to = rows->rows.with_remap(from.remap);
  to.rows = from.rows;
  to.remap.entries = from.remap.entries.moved_to(index->get());
  live_table made(to, owner_of_both(rows->memory, *index));
  internals::state_of(made).capacity = rows->rows.rows;
  internals::state_of(made).rows_owner = rows->memory;
  return made;
}

/// Moves the other tables into one allocation, so that small tables and remappings get huge pages
/// too. Returns the memory that lookups read.
result<std::vector<byte_range>> copy_tables(const device& on, const file_reader& reader,
                                            const table_options& packing, model_contents& made) {
  std::vector<named_table>& tables = made.parts.tables;
  const auto has_keys = [](const table_view& table) {
    return table.remap.kind == remap_kind::keys;
  };
  constexpr std::int64_t huge_page = 2 << 20;
  std::int64_t end = 0;
  std::int64_t keyed_bytes = 0;
  std::vector<std::pair<std::int64_t, table_with_remap>> places;
  for (const auto& [name, from] : tables) {
    const auto parts = table_with_remap::measure(from, from.layout, packing);
    ROWPOOL_TRY(parts.status());
    places.emplace_back(end, *parts);
    (has_keys(from) ? keyed_bytes : end) += round_up(parts->bytes(), table_alignment);
  }
  std::int64_t weights_start = end;
  for (const named_feature& each : made.parts.features) {
    end += std::ssize(std::as_bytes(each.feature.position_weights));
  }
  const bool on_host = on.is_host();
  ROWPOOL_TRY(on_host ? check_fits_in_memory(end + keyed_bytes) : status{});
  const auto memory =
      on.allocate(to_size(on_host ? round_up(end, huge_page) : end),
                  packing.huge_pages ? allocation::zeroed_huge : allocation::zeroed);
  ROWPOOL_TRY(memory.status());
  made.memory = *memory;
  std::vector used{range_of(memory->get(), end)};
  for (std::size_t t = 0; t < tables.size(); ++t) {
    const auto& [start, parts] = places[t];
    table_view& table = tables[t].table;
    const result<live_table> to = has_keys(table)
                                      ? place_keyed(on, table, packing)
                                      : live_table(parts.place(memory->get() + start), made.memory);
    ROWPOOL_TRY(to ? reader.read_table(table, std::bit_cast<mutable_table_view>(to->view()),
                                       on_host ? nullptr : &on)
                   : to.status());
    table = made.live.emplace_back(*to).view();
    if (has_keys(table)) {
      add_ranges(table, used);
    }
  }
  for (named_feature& each : made.parts.features) {
    std::span<const float>& weights = each.feature.position_weights;
    std::byte* to =
        memory->get() + std::exchange(weights_start, weights_start + 4 * std::ssize(weights));
    ROWPOOL_TRY(reader.read_rows({{weights.data(), 4}}, std::ssize(weights), to, 4,
                                 on_host ? nullptr : &on));
    weights = {weights.empty() ? nullptr : reinterpret_cast<const float*>(to), weights.size()};
  }
  return used;
}

/// Tells the tables which delta comes next.
status note_publication(const tensor_file& file, model_contents& made) {
  const auto read = publication::of(file);
  ROWPOOL_TRY(read.status());
  if (!*read) {
    return {};
  }
  if (!std::ranges::equal((*read)->tables, made.parts.tables, {}, &published_table::name,
                          &named_table::name)) {
    return malformed("its metadata '", publication_key, "' is of other tables");
  }
  for (std::size_t t = 0; t < made.live.size(); ++t) {
    internals::state_of(made.live[t]).publication = (*read)->tables[t].id;
    internals::state_of(made.live[t]).count_changes();
  }
  return {};
}

/// Has each table keep all of the model's memory, since that is locked and unlocked as one.
void keep_locked(model_contents& made) {
  const auto all = owner_of_both(std::make_shared<std::vector<live_table>>(made.live), made.lock);
  for (live_table& each : made.live) {
    auto known = internals::state_of(each);
    known.rows_owner = all;
    each = each.writable() ? live_table(std::bit_cast<mutable_table_view>(each.view()), all)
                           : live_table(each.view(), all);
    internals::state_of(each) = known;
  }
}

/// A change of keys gives rows to other ids, which the model's own index would not know.
void watch_keys(std::span<live_table> tables, plan_state& own) {
  const auto is_stale = std::make_shared<std::atomic<bool>>();
  own.is_stale = is_stale;
  for (live_table& each : tables) {
    internals::state_of(each).is_model_stale = is_stale;
  }
}

/// For the plan's messages.
void give_names(const model_parts& parts, plan_shape& shape) {
  std::ranges::transform(parts.tables, std::back_inserter(shape.table_names), &named_table::name);
  std::ranges::transform(parts.features, std::back_inserter(shape.feature_names),
                         &named_feature::name);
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
    : state_(std::move(opened)),
      plan_(internals::make<rowpool::plan>(
          std::shared_ptr<const plan_state>(state_, internals::state_of(state_->plan).get()))) {}

std::span<const named_table> model::tables() const { return state_->parts.tables; }

std::vector<live_table> model::live_tables() const { return state_->live; }

std::span<const named_feature> model::features() const { return state_->parts.features; }

result<std::size_t> model::find_table(std::string_view name) const {
  return find_named(state_->parts.tables, state_->table_places, "table", name);
}

result<std::size_t> model::find_feature(std::string_view name) const {
  return find_named(state_->parts.features, state_->feature_places, "feature", name);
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
    ROWPOOL_TRY(about(note_publication(reader->file(), *made), path.string()));
    const auto planned = prepare_plan(on, made->parts.bare_tables(), made->parts.bare_features());
    ROWPOOL_TRY(about(planned.status(), path.string()));
    give_names(made->parts, (*planned)->shape);
    watch_keys(made->live, **planned);
    made->plan = internals::make<rowpool::plan>(*planned);
    if (options.lock) {
      const auto locked = lock_pages(*used);
      ROWPOOL_TRY(about(locked.status(), path.string()));
      made->lock = *locked;
      keep_locked(*made);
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
  internals::state_of(*made)->owner = internals::state_of(opened)->memory;
  give_names(internals::state_of(opened)->parts, internals::state_of(*made)->plan->shape);
  return made;
}

}  // namespace rowpool::io
