#include "src/io/file_reader.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include <rowpool/backend/executors.hpp>
#include <rowpool/formats/detail/table_arrays.hpp>
#include <rowpool/tables/detail/table_memory.hpp>
#include <rowpool/tables/key_index.hpp>

#include "src/io/foreign_tables.hpp"
#include "src/io/format.hpp"
#include "src/io/memory.hpp"

namespace rowpool::io {
namespace {

using namespace detail;

/// Reads one column of some rows into their places. `packed` is scratch.
status read_column(const file_reader& reader, const file_reader::column& from, std::int64_t rows,
                   std::byte* to, std::int64_t stride, std::vector<std::byte>& packed) {
  if (from.bytes == 0) {
    return {};
  }
  if (from.bytes == stride && !from.is_shared) {
    return reader.read(from.first, {to, to_size(rows * stride)});
  }
  packed.resize(to_size((from.is_shared ? 1 : rows) * from.bytes));
  ROWPOOL_TRY(reader.read(from.first, packed));
  for (std::int64_t row = 0; row < rows; ++row) {
    std::memcpy(to + row * stride, packed.data() + (from.is_shared ? 0 : row * from.bytes),
                to_size(from.bytes));
  }
  return {};
}

/// Zeros, with room for the remapping.
result<table> room_for(const table_view& like) {
  const auto parts = table_with_remap::measure(like, like.layout, {});
  ROWPOOL_TRY(parts.status());
  ROWPOOL_TRY(check_fits_in_memory(parts->bytes()));
  return zeros_like(device_of(portable::executor()), like, like.layout, {});
}

/// The copy has room for `remap`, which it leaves zeros unless it is the table's own.
result<table> copy_of(const file_reader& reader, const table_view& from, const row_remap& remap) {
  auto made = room_for(from.with_remap(remap));
  ROWPOOL_TRY(made.status());
  const mutable_table_view to = made->mutable_view();
  ROWPOOL_TRY(reader.read_table(from, from.remap.kind == remap.kind ? to : to.with_remap({})));
  return made;
}

result<table> join(const file_reader& reader, std::span<const table_view> parts) {
  table_view all = parts.front();
  all.rows = 0;
  for (const table_view& each : parts) {
    all.rows += each.rows;
  }
  auto made = room_for(all);
  ROWPOOL_TRY(made.status());
  std::int64_t first = 0;
  for (const table_view& each : parts) {
    ROWPOOL_TRY(reader.read_table(each, made->mutable_view().slice(first, each.rows)));
    first += each.rows;
  }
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
result<stored_rows> load_rows(const std::filesystem::path& path, std::string_view name,
                              bool by_id) {
  const auto reader = file_reader::open(path, file_contents::kind::any);
  ROWPOOL_TRY(reader.status());
  const auto parts = view_parts(reader->file(), name, &*reader);
  ROWPOOL_TRY(parts.status());
  const table_view* from = parts->data();
  const tensor* listed =
      reader->file().find(name) != nullptr ? find_ids(reader->file(), name) : nullptr;
  std::vector<std::int64_t> ids(listed != nullptr ? to_size(from->rows) : 0);
  ROWPOOL_TRY(about(listed != nullptr
                        ? reader->read(listed->bytes.data(), std::as_writable_bytes(std::span(ids)))
                        : status{},
                    path.string()));
  auto copy = parts->size() > 1            ? join(*reader, *parts)
              : by_id && listed != nullptr ? copy_by_id(*reader, *from, ids)
                                           : copy_of(*reader, *from, from->remap);
  ROWPOOL_TRY(
      about(suggest_mapping(copy.status(), "safetensors_file::map, or rowpool_table_map in C,"),
            path.string()));
  return stored_rows{std::move(*copy), std::move(ids)};
}

}  // namespace

result<file_reader> file_reader::open(const std::filesystem::path& path,
                                      file_contents::kind wanted) {
  std::vector<open_file> inputs;
  const auto opened = file_contents::open(path, wanted, &inputs);
  ROWPOOL_TRY(opened.status());
  std::ranges::sort(inputs, {}, &open_file::start);
  return file_reader(std::move(inputs), file_contents::wrap(*opened));
}

std::span<const std::byte> file_reader::bytes_of(const tensor_file& file) {
  const file_contents::held_bytes& only = file_contents::of(file).files.front();
  return {only.first.get(), to_size(only.size)};
}

status file_reader::read(const void* from, std::span<std::byte> to) const {
  if (to.empty()) {
    return {};
  }
  const auto* first = static_cast<const std::byte*>(from);
  const open_file& source = holder_of(from);
  return source.input->read(first - source.start, to);
}

const open_file& file_reader::holder_of(const void* address) const {
  return *std::prev(std::ranges::upper_bound(inputs_, static_cast<const std::byte*>(address), {},
                                             &open_file::start));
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
      column part = each;
      part.first =
          static_cast<const std::byte*>(each.first) + (each.is_shared ? 0 : first * each.bytes);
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
    const auto [codes, scales, biases] = arrays_of(from);
    ROWPOOL_TRY(
        read_rows({{scales.data, scales.bytes, scales.stride == 0}, {biases.data, biases.bytes}},
                  from.rows, to.scales, to.scale_stride, to_device));
  }
  const index_span& entries = to.remap.entries;
  return read_rows({{from.remap.entries.data(), entries.element_bytes()}}, entries.size(),
                   static_cast<std::byte*>(const_cast<void*>(entries.data())),
                   entries.element_bytes(), to_device);
}

result<table> load_table(const std::filesystem::path& path, std::string_view name) {
  auto loaded = catch_out_of_memory(path.native(), [&] { return load_rows(path, name, true); });
  ROWPOOL_TRY(loaded.status());
  return std::move(loaded->rows);
}

result<stored_rows> load_stored_rows(const std::filesystem::path& path, std::string_view name) {
  return catch_out_of_memory(path.native(), [&] { return load_rows(path, name, false); });
}

}  // namespace rowpool::io
