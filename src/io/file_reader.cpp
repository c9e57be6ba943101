#include "src/io/file_reader.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include <rowpool/backend/executors.hpp>
#include <rowpool/tables/detail/table_memory.hpp>
#include <rowpool/tables/key_index.hpp>

#include "src/io/format.hpp"
#include "src/io/memory.hpp"

namespace rowpool::io {
namespace {

using namespace detail;

/// Reads one column of some rows into their places. `packed` is scratch.
status read_column(const file_reader& reader, const file_reader::column& from, std::int64_t rows,
                   std::byte* to, std::int64_t stride, std::vector<std::byte>& packed) {
  if (from.bytes == stride) {
    return reader.read(from.first, {to, to_size(rows * stride)});
  }
  packed.resize(to_size(rows * from.bytes));
  ROWPOOL_TRY(reader.read(from.first, packed));
  for (std::int64_t row = 0; row < rows; ++row) {
    std::memcpy(to + row * stride, packed.data() + row * from.bytes, to_size(from.bytes));
  }
  return {};
}

/// The copy has room for `remap`, which it leaves zeros unless it is the table's own.
result<table> copy_of(const file_reader& reader, const table_view& from, const row_remap& remap) {
  const auto parts = table_with_remap::measure(from.with_remap(remap), from.layout, {});
  ROWPOOL_TRY(parts.status());
  ROWPOOL_TRY(check_fits_in_memory(parts->bytes()));
  auto made = zeros_like(device_of(portable::executor()), from.with_remap(remap), from.layout, {});
  ROWPOOL_TRY(made.status());
  const mutable_table_view to = made->mutable_view();
  ROWPOOL_TRY(reader.read_table(from, from.remap.kind == remap.kind ? to : to.with_remap({})));
  return made;
}

std::span<std::int64_t> entries_of(const table& copy) {
  const index_span entries = copy.view().remap.entries;
  return {static_cast<std::int64_t*>(const_cast<void*>(entries.data())), to_size(entries.size())};
}

/// Only a `key_index` takes negative ids.
result<table> copy_by_id(const file_reader& reader, const table_view& from,
                         std::span<const std::int64_t> ids) {
  if (std::ranges::any_of(ids, [](std::int64_t id) { return id < 0; })) {
    const result<key_index> index = key_index::of(ids);
    ROWPOOL_TRY(index ? status{} : malformed("its list of ids: ", index.status().message()));
    result<table> made = copy_of(reader, from, index->remap(unknown_id::count));
    ROWPOOL_TRY(made.status());
    std::memcpy(entries_of(*made).data(), index->remap().entries.data(), to_size(index->bytes()));
    return made;
  }
  const index_span slots(static_cast<const std::int64_t*>(nullptr), remap_hash_size(from.rows));
  result<table> made = copy_of(reader, from, remap_by_hash(slots, int64_max));
  ROWPOOL_TRY(made.status());
  std::vector<std::int64_t> rows(ids.size());
  std::iota(rows.begin(), rows.end(), 0);
  ROWPOOL_TRY(rowpool::fill_remap_hash(entries_of(*made), rows, ids));
  return made;
}

/// With `by_id`, a list of ids also becomes the table's remapping.
result<stored_rows> load(const std::filesystem::path& path, std::string_view name, bool by_id) {
  const auto reader = file_reader::open(path);
  ROWPOOL_TRY(reader.status());
  const auto from = view_stored_rows(reader->file(), name);
  ROWPOOL_TRY(from.status());
  const tensor* listed = find_ids(reader->file(), name);
  std::vector<std::int64_t> ids(listed != nullptr ? to_size(from->rows) : 0);
  ROWPOOL_TRY(about(listed != nullptr
                        ? reader->read(listed->bytes.data(), std::as_writable_bytes(std::span(ids)))
                        : status{},
                    path.string()));
  auto copy = by_id && listed != nullptr ? copy_by_id(*reader, *from, ids)
                                         : copy_of(*reader, *from, from->remap);
  ROWPOOL_TRY(
      about(suggest_mapping(copy.status(), "safetensors_file::map, or rowpool_table_map in C,"),
            path.string()));
  return stored_rows{std::move(*copy), std::move(ids)};
}

}  // namespace

status file_reader::read(const void* from, std::span<std::byte> to) const {
  return to.empty() ? status{} : input_.read(static_cast<const std::byte*>(from) - start_, to);
}

status file_reader::read_rows(std::initializer_list<column> columns, std::int64_t rows,
                              std::byte* to, std::int64_t stride, const device* to_device) const {
  // The stride of a lone row may be anything.
  const std::int64_t widest = std::max(magnitude(stride), columns.begin()->bytes);
  const std::int64_t most = std::max<std::int64_t>((4 << 20) / widest, 1);
  std::vector<std::byte> packed;
  std::vector<std::byte> image(to_device != nullptr ? to_size(std::min(most, rows) * stride) : 0);
  for (std::int64_t first = 0; first < rows; first += most) {
    const std::int64_t count = std::min(most, rows - first);
    std::byte* place = to_device != nullptr ? image.data() : to + first * stride;
    for (const column& each : columns) {
      const column part{static_cast<const std::byte*>(each.first) + first * each.bytes, each.bytes};
      ROWPOOL_TRY(read_column(*this, part, count, place, stride, packed));
      place += each.bytes;
    }
    ROWPOOL_TRY(to_device != nullptr ? to_device->copy_and_wait(to + first * stride, image.data(),
                                                                to_size(count * stride))
                                     : status{});
  }
  return {};
}

status file_reader::read_table(const table_view& from, const mutable_table_view& to,
                               const device* to_device) const {
  ROWPOOL_TRY(
      read_rows({{from.data, from.row_stride}}, from.rows, to.data, to.row_stride, to_device));
  if (to.scales != nullptr) {
    ROWPOOL_TRY(read_rows({{from.scales, from.scale_stride}, {from.biases, from.scale_stride}},
                          from.rows, to.scales, to.scale_stride, to_device));
  }
  const index_span& entries = to.remap.entries;
  return read_rows({{from.remap.entries.data(), entries.element_bytes()}}, entries.size(),
                   static_cast<std::byte*>(const_cast<void*>(entries.data())),
                   entries.element_bytes(), to_device);
}

result<table> load_table(const std::filesystem::path& path, std::string_view name) {
  auto loaded = catch_out_of_memory(path.native(), [&] { return load(path, name, true); });
  ROWPOOL_TRY(loaded.status());
  return std::move(loaded->rows);
}

result<stored_rows> load_stored_rows(const std::filesystem::path& path, std::string_view name) {
  return catch_out_of_memory(path.native(), [&] { return load(path, name, false); });
}

}  // namespace rowpool::io
