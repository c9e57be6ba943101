#include <rowpool/lookup/detail/live/writer.hpp>

#include "src/io/file_reader.hpp"
#include "src/io/format.hpp"
#include "src/io/memory.hpp"
#include "src/io/publication.hpp"
#include "src/support/checksum.hpp"

namespace rowpool::io {
namespace {

using namespace detail;

status check_seal(const tensor_file& file) {
  const std::span<const std::byte> all = file_reader::bytes_of(file);
  const tensor* seal = file.find(seal_name);
  const std::size_t covered = all.size() - sizeof(std::uint64_t);
  return seal != nullptr && checksum(all.data(), covered) ==
                                rowpool::detail::load<std::uint64_t>(&all[covered])
             ? status{}
             : malformed("it is damaged, or is no delta: its checksum is ",
                         seal != nullptr ? "wrong" : "missing");
}

result<index_span> list_in(const tensor_file& file, const std::string& name) {
  const tensor* found = file.find(name);
  if (found == nullptr || found->dtype != "I64" || found->shape.size() != 1) {
    return malformed("tensor '", name, "' is missing, or is not a list of I64");
  }
  return index_span(reinterpret_cast<const std::int64_t*>(found->bytes.data()), found->shape[0]);
}

status apply_file(const device& on, const live_plan& live, const tensor_file& file) {
  ROWPOOL_TRY(check_seal(file));
  const auto read = publication::of(file);
  ROWPOOL_TRY(read.status());
  if (!*read || !(*read)->is_delta) {
    return malformed("it is no delta");
  }
  std::vector<row_update> updates;
  std::vector<live::succession> order;
  for (const published_table& each : (*read)->tables) {
    const result<table_view> rows = view_stored_rows(file, each.name);
    const result<index_span> ids =
        rows ? list_in(file, each.name + ".ids") : malformed(rows.status().message());
    const result<index_span> erased = ids ? list_in(file, each.name + ".erased") : ids;
    ROWPOOL_TRY(erased.status());
    if (each.parent == 0) {
      return malformed("table '", each.name, "' names no parent");
    }
    if (!ids->empty() || !erased->empty()) {
      updates.push_back({.table = static_cast<int>(order.size()),
                         .ids = *ids,
                         .rows = *rows,
                         .insert = each.grows,
                         .erased = *erased});
    }
    order.push_back({each.parent, each.id, !each.grows});
  }
  return live::writer(on, *internals::state_of(live)).update(updates, &order);
}

}  // namespace

status apply_delta(const any_executor& exec, const live_plan& live,
                   const std::filesystem::path& path) {
  const result<safetensors_file> file = safetensors_file::open(path);
  ROWPOOL_TRY(file.status());
  return catch_out_of_memory(path.native(), [&] {
    return about(apply_file(device_of(exec), live, *file), path.string());
  });
}

}  // namespace rowpool::io
