// Puts an opened model's tables where its options say, and keeps them there.

#include <algorithm>

#include <rowpool/io/model.hpp>

#include "src/io/files.hpp"
#include "src/io/format.hpp"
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
  std::vector<live_table> writable{};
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

row_remap copy_remap(row_remap remap, std::byte* to) {
  const index_span from = remap.entries;
  std::ranges::copy(bytes_of(from), to);
  remap.entries = from.element_bytes() == 4
                      ? index_span(reinterpret_cast<const std::int32_t*>(to), from.size())
                      : index_span(reinterpret_cast<const std::int64_t*>(to), from.size());
  return remap;
}

/// Into one allocation, so that small tables and remappings get huge pages too.
result<placed_tables> repack_on_host(const detail::model_back_end& back_end,
                                     std::span<named_table> tables, const table_options& packing) {
  constexpr std::int64_t huge_page = 2 << 20;
  std::int64_t end = 0;
  const auto reserve = [&](std::int64_t bytes) {
    return std::exchange(end, core::round_up(end + bytes, core::table_alignment));
  };
  std::vector<std::pair<std::int64_t, std::int64_t>> starts;
  for (const auto& [name, from] : tables) {
    const auto bytes = table_bytes(from.rows, from.width, from.layout, packing);
    ROWPOOL_TRY(bytes.status());
    const std::int64_t rows_start = reserve(*bytes);
    starts.emplace_back(rows_start, reserve(std::ssize(bytes_of(from.remap.entries))));
  }
  const auto memory = core::allocate_on_host(
      static_cast<std::size_t>(core::round_up(end, huge_page)), packing.huge_pages);
  ROWPOOL_TRY(memory.status());
  placed_tables placed{*memory, {range_of(memory->get(), end)}};
  for (std::size_t t = 0; t < tables.size(); ++t) {
    table_view& rows = tables[t].table;
    const auto [rows_start, remap_start] = starts[t];
    const std::span room(memory->get() + rows_start, memory->get() + remap_start);
    const auto to = place_table(room, rows.rows, rows.width, rows.layout, packing);
    ROWPOOL_TRY(to.status());
    ROWPOOL_TRY(back_end.copy_on_host(rows, *to));
    const row_remap remap = copy_remap(rows.remap, memory->get() + remap_start);
    rows = placed.writable.emplace_back(to->with_remap(remap)).view();
  }
  return placed;
}

result<placed_tables> repack_on_device(const detail::model_back_end& back_end,
                                       std::span<named_table> tables) {
  const auto copies = std::make_shared<std::vector<table>>();
  placed_tables placed{copies};
  for (auto& [name, rows] : tables) {
    auto copy = back_end.copy_to_device(rows);
    ROWPOOL_TRY(about(copy.status(), "table '", name, "'"));
    rows =
        placed.writable.emplace_back(copies->emplace_back(std::move(*copy)).mutable_view()).view();
  }
  return placed;
}

/// Points `tables` at their new place.
result<placed_tables> place(const detail::model_back_end& back_end, const safetensors_file& file,
                            std::span<named_table> tables, const model_options& options) {
  if (back_end.copy_to_device) {
    return repack_on_device(back_end, tables);
  }
  if (options.repack) {
    return repack_on_host(back_end, tables, options.packing);
  }
  return leave_mapped(file, tables);
}

}  // namespace

/// In the order that they are made, since each borrows from those before it.
struct model::contents {
  std::shared_ptr<const void> memory;
  std::shared_ptr<const void> lock;
  detail::model_parts parts;
  rowpool::plan plan;
  std::vector<live_table> writable;
};

model::model(std::shared_ptr<const contents> opened)
    : contents_(std::move(opened)),
      plan_(std::shared_ptr<const core::plan_state>(contents_, contents_->plan.state())) {}

std::span<const named_table> model::tables() const { return contents_->parts.tables; }

std::vector<live_table> model::live_tables() const {
  const std::span<const table_view> rows = plan_.tables();
  return contents_->writable.empty() ? std::vector<live_table>(rows.begin(), rows.end())
                                     : contents_->writable;
}

std::span<const named_feature> model::features() const { return contents_->parts.features; }

result<std::size_t> model::find_table(std::string_view name) const {
  return detail::find_named(contents_->parts.tables, "table", name);
}

result<std::size_t> model::find_feature(std::string_view name) const {
  return detail::find_named(contents_->parts.features, "feature", name);
}

result<model> detail::open_model(const model_back_end& back_end, const std::filesystem::path& path,
                                 const model_options& options) {
  const auto file = safetensors_file::open(path);
  ROWPOOL_TRY(file.status());
  auto parts = read_model(*file);
  ROWPOOL_TRY(parts.status());
  const auto placed = place(back_end, *file, parts->tables, options);
  ROWPOOL_TRY(about(placed.status(), path.string()));
  const auto made = back_end.make_plan(parts->bare_tables(), parts->bare_features());
  ROWPOOL_TRY(about(made.status(), path.string()));

  std::shared_ptr<const void> lock;
  if (options.lock) {
    const auto locked = lock_pages(placed->on_host);
    ROWPOOL_TRY(about(locked.status(), path.string()));
    lock = *locked;
  } else if (options.prefault) {
    std::ranges::for_each(placed->on_host, prefault_pages);
  }
  return model(std::make_shared<model::contents>(
      model::contents{placed->owner, lock, std::move(*parts), *made, placed->writable}));
}

}  // namespace rowpool::io
