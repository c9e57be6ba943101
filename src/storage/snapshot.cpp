#include <cstring>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/tiers_access.hpp>
#include <rowpool/storage/snapshot.hpp>

namespace rowpool::storage {

using namespace detail;

result<stored_tensor> snapshot::weights(int table) const {
  ROWPOOL_TRY(check_table_number(schema(), table));
  const table_spec& spec = spec_of(schema(), table);
  auto ids = spec.rows ? std::vector<std::int64_t>() : rows_->ids(table);
  ROWPOOL_TRY(ids.status());
  stored_tensor made;
  made.rows_ = rows_;
  made.live_ = live_;
  made.ids_ = std::make_shared<const std::vector<std::int64_t>>(std::move(*ids));
  made.unseen_ = unseen_;
  made.table_ = table;
  made.width_ = spec.width;
  made.layout_ = spec.layout;
  return made;
}

result<stored_tensor> snapshot::state(int table) const {
  result<stored_tensor> made = weights(table);
  ROWPOOL_TRY(made.status());
  const table_spec& spec = made->spec();
  if (spec.state_columns == 0) {
    return invalid("table '", spec.name, "' has no optimizer state");
  }
  return made->columns(spec.state_offset(), spec.state_columns);
}

result<io::detail::streamed_table> snapshot_access::stream(const snapshot& from, int table) {
  const auto maker = [](const stored_tensor& part) {
    return [part](std::int64_t first, std::span<std::byte> to) {
      return part.copy_rows(first, std::ssize(to) / row_bytes(part.layout(), part.width()),
                            to.data());
    };
  };
  const result<stored_tensor> rows = from.weights(table);
  ROWPOOL_TRY(rows.status());
  const table_spec& spec = rows->spec();
  if (!product_fits(rows->rows(), 16 * spec.record_bytes())) {
    return invalid("table '", spec.name, "' has ", rows->rows(), " rows, which no file could hold");
  }
  std::vector<io::detail::streamed_part> parts;
  if (spec.state_columns > 0) {
    parts.push_back({".state", "F32", spec.state_columns,
                     maker(rows->columns(spec.state_offset(), spec.state_columns))});
  }
  if (spec.tracks_usage) {
    parts.push_back({".usage", "U32", 2, maker(rows->columns(spec.usage_offset(), 2))});
  }
  if (rows->is_virtual()) {
    parts.push_back(
        {".ids", "I64", 1, [ids = rows->ids_](std::int64_t first, std::span<std::byte> to) {
           std::memcpy(to.data(), ids->data() + first, to.size());
           return status{};
         }});
  }
  return io::detail::streamed_table{
      spec.name, {nullptr, rows->rows(), spec.width, spec.layout}, maker(*rows), std::move(parts)};
}

status snapshot::save(const std::filesystem::path& path) const {
  std::vector<io::detail::streamed_table> tables;
  for (int table = 0; table < std::ssize(schema().tables); ++table) {
    result<io::detail::streamed_table> made = snapshot_access::stream(*this, table);
    ROWPOOL_TRY(made.status());
    tables.push_back(std::move(*made));
  }
  return io::detail::save_streamed(path, tables, schema().optimizer, step());
}

}  // namespace rowpool::storage
