// What is the same for every store: the checks of each call, and the rows that it lacks.

#include <algorithm>
#include <vector>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/store_access.hpp>
#include <rowpool/storage/row_store.hpp>
#include <rowpool/tables/quantize.hpp>
#include <rowpool/train/detail/seeded_row.hpp>

namespace rowpool::storage {
namespace {

using namespace detail;

status check_records(const schema& tables, int table, std::span<const std::int64_t> ids,
                     std::span<const std::byte> records) {
  ROWPOOL_TRY(check_ids(tables, table, ids));
  const table_spec& spec = spec_of(tables, table);
  if (records.size() != ids.size() * to_size(spec.record_bytes())) {
    return invalid("records has ", records.size(), " bytes; expected ", ids.size(), " of table '",
                   spec.name, "', with ", spec.record_bytes(), " each");
  }
  return check_array("records", records.data(), std::ssize(records), 1);
}

}  // namespace

status detail::fill_unseen(const schema& tables, const rows_to_read& batch, unseen_rows unseen) {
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
      const table_origin origin = origin_of(tables, batch.table);
      seed_row(tables.seed, tables.initial_range, origin.table, whole_id(spec, batch.ids[i]),
               origin.first_column, values);
      // Stores with any range keep their rows, so values beyond an 8-bit float's saturate.
      ROWPOOL_TRY(quantize_into(default_executor(), view(values.data(), 1, spec.width),
                                {record.data(), 1, spec.width, spec.layout}, {.saturate = true}));
    }
  }
  return {};
}

status row_reader::get(std::span<const rows_to_read> batches, unseen_rows unseen) const {
  if (unseen > unseen_rows::error) {
    return invalid("unseen is ", static_cast<int>(unseen), "; expected an enumerator");
  }
  std::size_t rows = 0;
  for (const rows_to_read& each : batches) {
    ROWPOOL_TRY(check_records(schema_, each.table, each.ids, each.records));
    if (!each.found.empty() && each.found.size() != each.ids.size()) {
      return invalid("found has ", each.found.size(), " entries; expected ", each.ids.size());
    }
    rows += each.ids.size();
  }
  std::vector<std::uint8_t> found(rows);
  std::vector<rows_to_read> complete(batches.begin(), batches.end());
  for (rows_to_read& each : complete) {
    rows -= each.ids.size();
    each.found = each.found.empty() ? std::span(found).subspan(rows, each.ids.size()) : each.found;
  }
  ROWPOOL_TRY(read(complete));
  for (const rows_to_read& each : complete) {
    ROWPOOL_TRY(fill_unseen(schema_, each, unseen));
  }
  return {};
}

result<std::vector<std::int64_t>> row_reader::ids(int table) const {
  ROWPOOL_TRY(check_table_number(schema_, table));
  result<std::vector<std::int64_t>> listed = list(table);
  ROWPOOL_TRY(listed.status());
  std::ranges::sort(*listed);
  return listed;
}

status row_reader::verify() const {
  std::vector<std::byte> records;
  for (int table = 0; table < std::ssize(schema_.tables); ++table) {
    const result<std::vector<std::int64_t>> all = ids(table);
    ROWPOOL_TRY(all.status());
    const table_spec& spec = spec_of(schema_, table);
    for (std::span<const std::int64_t> left = *all; !left.empty();) {
      const std::span some = left.first(std::min(left.size(), chunk_rows_of(spec)));
      records.resize(some.size() * to_size(spec.record_bytes()));
      ROWPOOL_TRY(get({table, some, records}, unseen_rows::zeros));
      left = left.subspan(some.size());
    }
  }
  return {};
}

result<std::string> row_reader::descriptor() const {
  return fail(errc::unsupported,
              "only a snapshot of a file store, or one that is open read-only, has a descriptor");
}

row_store::row_store(storage::schema tables)
    : row_reader(std::move(tables)), state_(std::make_shared<store_state>()) {}

status row_store::roll_back() { return fail(errc::unsupported, "it has no roll_back()"); }

result<bool> row_store::advance() {
  return fail(errc::unsupported, "the store cannot move to another commit");
}

result<bool> row_store::refresh() {
  if (!is_read_only()) {
    return false;
  }
  result<bool> moved = advance();
  state_->version += moved && *moved ? 1 : 0;
  return moved;
}

status row_store::put(const rows_to_write& batch) {
  ROWPOOL_TRY(check_writable(*this));
  ROWPOOL_TRY(state_->check_free_for(nullptr));
  ROWPOOL_TRY(check_records(schema(), batch.table, batch.ids, batch.records));
  return state_->counted(write(batch));
}

status row_store::erase(int table, std::span<const std::int64_t> ids) {
  ROWPOOL_TRY(check_writable(*this));
  ROWPOOL_TRY(state_->check_free_for(nullptr));
  ROWPOOL_TRY(check_ids(schema(), table, ids));
  return state_->counted(remove(table, ids));
}

status row_store::commit(const training_step& step) {
  ROWPOOL_TRY(check_writable(*this));
  ROWPOOL_TRY(state_->check_free_for(nullptr));
  ROWPOOL_TRY(check_step(step));
  return persist(step);
}

result<std::shared_ptr<const row_reader>> row_store::snapshot(const training_step& step) {
  ROWPOOL_TRY(state_->check_free_for(nullptr));
  ROWPOOL_TRY(check_step(step));
  return freeze(step);
}

}  // namespace rowpool::storage
