#include "src/io/hashed_checkpoints.hpp"
#include <rowpool/io/detail/streamed.hpp>

#include <algorithm>

#include "src/io/trained_rows.hpp"

namespace rowpool::io::detail {

status add_hashed(const named_trained_table& given, any_memory& memory, kept_lists& lists,
                  std::vector<strided_tensor>& tensors, metadata& notes) {
  const table_view& rows = given.table.weights();
  const auto place = memory.await(given.name, rows.data);
  const auto own = place ? (*place)->bind() : place.status();
  ROWPOOL_TRY(own.status());
  const std::span<const std::int64_t> ids =
      lists.emplace_back(train::hashed_state_of(given.table)->ids());
  const auto maker = [&](const byte_rows& array) {
    return [&given, on = *own, array, ids](std::int64_t first, std::span<std::byte> to) {
      return take_rows(given.table, *on, array,
                       ids.subspan(to_size(first), to.size() / to_size(array.bytes)), to.data());
    };
  };
  const std::int64_t count = std::ssize(ids);
  describe_table({given.name, {nullptr, count, rows.width, rows.layout}}, tensors, notes);
  tensors.back().make = maker(arrays_of(rows)[0]);
  tensors.push_back(list_tensor(given.name + ".ids", lists.back()));
  if (const byte_rows state = train::as_bytes(given.table.state()); state.bytes > 0) {
    tensors.push_back({{given.name + ".state", "F32", {count * state.bytes / 4}, {}},
                       count,
                       state.bytes,
                       maker(state)});
  }
  return {};
}

result<std::vector<std::int64_t>> log_of(const trained_table& table) {
  using log = result<std::vector<std::int64_t>>;
  return !tracks_changes(table)
             ? std::vector<std::int64_t>()
             : with_changes(table, [](const train::change_record& record) {
                 return log(std::vector(record.log().begin(), record.log().end()));
               });
}

status restart_log(const trained_table& table, std::vector<std::int64_t> saved) {
  const bool is_log =
      saved.size() >= change_group::trailer_words && is_below(saved.back(), int64_max / 2);
  return !tracks_changes(table) ? status{} : with_changes(table, [&](train::change_record& record) {
    record.restart(is_log ? std::move(saved) : std::vector<std::int64_t>());
    return status{};
  });
}

status load_hashed(const file_reader& reader, any_memory& memory, const saved_hashed& saved) {
  train::hashed_state& table = *train::hashed_state_of(saved.to->table);
  const auto place = memory.await(saved.to->name, table.weights.data);
  ROWPOOL_TRY(place.status());
  const device& on = **place;
  std::vector<std::int64_t> gone;
  std::ranges::set_difference(table.ids(), saved.ids, std::back_inserter(gone));
  status outcome = table.change(on, gone, {}).status();

  const std::int64_t bytes = saved.weights.row_stride;
  const std::int64_t state_bytes = 4 * table.spec.state_columns;
  const std::int64_t most = ceil_div(std::int64_t{4} << 20, bytes + state_bytes);
  std::vector<std::byte> weights;
  std::vector<std::byte> state;
  for (std::int64_t first = 0; first < saved.weights.rows && outcome; first += most) {
    const std::int64_t count = std::min(most, saved.weights.rows - first);
    weights.resize(to_size(count * bytes));
    state.resize(to_size(count * state_bytes));
    outcome = reader.read(saved.weights.row(first), weights);
    outcome = outcome ? reader.read(saved.state + first * state_bytes, state) : outcome;
    outcome = outcome ? table
                            .change(on, {},
                                    {std::span(saved.ids).subspan(to_size(first), to_size(count)),
                                     weights.data(), state.data()})
                            .status()
                      : outcome;
  }
  table.filter = admission_filter(table.spec.admission);
  ROWPOOL_TRY(table.follow_moves(on).status());
  return outcome;
}

result<std::vector<std::int64_t>> read_list(const file_reader& reader, const std::string& name) {
  const tensor* found = reader.file().find(name);
  if (found != nullptr && (found->dtype != "I64" || found->shape.size() != 1)) {
    return malformed("tensor '", name, "' is ", describe(*found), "; expected a list of I64");
  }
  std::vector<std::int64_t> values(found != nullptr ? to_size(found->shape[0]) : 0);
  ROWPOOL_TRY(found != nullptr
                  ? reader.read(found->bytes.data(), std::as_writable_bytes(std::span(values)))
                  : status{});
  return values;
}

}  // namespace rowpool::io::detail
