#include "src/storage/unseen.hpp"

#include <algorithm>
#include <vector>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/tables/quantize.hpp>

namespace rowpool::storage::detail {
namespace {

/// Part of the stored format: a store relies on it for every row that it lacks.
void seed_row(const schema& tables, int table, std::int64_t id, std::span<float> values) {
  const table_origin origin = origin_of(tables, table);
  const std::uint64_t key =
      mix(mix(mix(tables.seed) + static_cast<std::uint64_t>(origin.table)) +
          static_cast<std::uint64_t>(origin.first_row) + static_cast<std::uint64_t>(id)) +
      static_cast<std::uint64_t>(origin.first_column);
  for (std::size_t column = 0; column < values.size(); ++column) {
    const auto steps = static_cast<std::int32_t>(mix(key + column) >> 40) - (1 << 23);
    values[column] = static_cast<float>(steps) * 0x1p-23F * tables.initial_range;
  }
}

}  // namespace

status fill_unseen(const schema& tables, const rows_to_read& batch, unseen_rows unseen) {
  const table_spec& spec = spec_of(tables, batch.table);
  const std::size_t bytes = to_size(spec.record_bytes());
  std::vector<float> values;
  for (std::size_t i = 0; i < batch.ids.size(); ++i) {
    if (batch.found[i] != 0) {
      continue;
    }
    if (unseen == unseen_rows::error) {
      return unseen_error(spec, batch.ids[i]);
    }
    const std::span<std::byte> record = batch.records.subspan(i * bytes, bytes);
    std::ranges::fill(record, std::byte{0});
    if (unseen == unseen_rows::seeded) {
      values.resize(to_size(spec.width));
      seed_row(tables, batch.table, batch.ids[i], values);
      // Stores with any range keep their rows, so values beyond an 8-bit float's saturate.
      ROWPOOL_TRY(quantize_into(default_executor(), view(values.data(), 1, spec.width),
                                {record.data(), 1, spec.width, spec.layout}, {.saturate = true}));
    }
  }
  return {};
}

}  // namespace rowpool::storage::detail
