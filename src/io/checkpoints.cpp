#include <vector>

#include <rowpool/backend/detail/on_host.hpp>
#include <rowpool/formats/detail/remapped_row.hpp>
#include <rowpool/io/checkpoints.hpp>
#include <rowpool/io/detail/streamed.hpp>
#include <rowpool/train/detail/table_checks.hpp>

#include "src/io/any_memory.hpp"
#include "src/io/file_reader.hpp"
#include "src/io/format.hpp"
#include "src/io/hashed_checkpoints.hpp"
#include "src/io/memory.hpp"
#include "src/io/trained_rows.hpp"

namespace rowpool::io {
namespace {

using namespace detail;

constexpr std::string_view optimizer_key = "rowpool.optimizer";
constexpr const char* count_name = "rowpool.step";
constexpr const char* rate_name = "rowpool.learning_rate";

template <class T>
tensor scalar(const char* name, const char* dtype, const T& value) {
  return {name, dtype, {1}, std::as_bytes(std::span(&value, 1))};
}

/// It has one dimension, so that nothing takes it for a table.
strided_tensor state_of(const named_trained_table& given) {
  const tensor_view<float, 2>& state = given.table.state();
  const auto row = static_cast<std::size_t>(state.size() > 0 ? state.shape[1] : 0);
  return {{given.name + ".state", "F32", {state.size()}, std::as_bytes(std::span(state.data, row))},
          state.shape[0],
          4 * state.strides[0]};
}

bool has_state(const trained_table& table) {
  return !table.is_frozen() && table.state().shape[1] > 0;
}

status check_given(const named_trained_table& given) {
  if (rowpool::detail::internals::state_of(given.table).slot_ids != nullptr) {
    return invalid("table '", given.name,
                   "' is a cache, whose slots are not its rows; save the snapshot of tiered "
                   "tables, or flush cached ones and save the tables themselves");
  }
  return given.table.is_frozen() ? status{}
                                 : about(rowpool::detail::train::check_trained(given.table),
                                         "table '", given.name, "'");
}

/// Compares the two at each id that `listed` has an entry for.
status compare(const row_remap& listed, const row_remap& saved, const row_remap& given) {
  status found;
  const auto check = [&](std::int64_t id, std::int64_t /*row*/) {
    if (found && remapped_row(saved, id) != remapped_row(given, id)) {
      found = invalid("it was saved with id ", id, " in row ", remapped_row(saved, id),
                      "; the given remapping has row ", remapped_row(given, id));
    }
  };
  if (listed.kind == remap_kind::keys) {
    key_buckets(listed).for_each(check);
    return found;
  }
  const bool hashed = listed.kind == remap_kind::hash;
  for (std::int64_t i = 0; i < (hashed ? listed.entries.size() / 2 : listed.ids); ++i) {
    if (const std::int64_t id = hashed ? listed.entries[2 * i] : i; id >= 0 && id < listed.ids) {
      check(id, 0);
    }
  }
  return found;
}

std::string summary_of(const row_remap& remap) {
  return remap.kind == remap_kind::none   ? "no remapping"
         : remap.kind == remap_kind::keys ? "a key_index"
                                          : concat("a remapping of ", remap.ids, " ids");
}

/// Refuses a table whose ids would read other rows than they did when `saved` was written. The two
/// may be kept in different ways. `saved` is in the reader's file.
status check_same_remap(const file_reader& reader, const row_remap& saved, any_memory& memory,
                        const row_remap& given) {
  if (summary_of(saved) != summary_of(given)) {
    return invalid("it was saved with ", summary_of(saved), "; the given table has ",
                   summary_of(given));
  }
  if (saved.kind == remap_kind::none || saved.ids == 0) {
    return {};
  }
  std::vector<std::byte> saved_bytes(to_size(saved.entries.size() * saved.entries.element_bytes()));
  ROWPOOL_TRY(reader.read(saved.entries.data(), saved_bytes));
  row_remap from_file = saved;
  from_file.entries = saved.entries.moved_to(saved_bytes.data());
  const auto place = memory.await("the remapping", given.entries.data());
  ROWPOOL_TRY(place.status());
  std::vector<std::byte> room;
  const result<row_remap> from_caller = on_host(**place, given, room);
  ROWPOOL_TRY(from_caller ? compare(from_file, from_file, *from_caller) : from_caller.status());
  return compare(*from_caller, from_file, *from_caller);
}

struct row_copy {
  strided_copy rows;
  const device* place;
};

/// What a load will do, once all of it has been checked.
struct load_plan {
  std::vector<row_copy> copies;
  std::vector<saved_hashed> hashed;
  std::vector<std::pair<const trained_table*, std::vector<std::int64_t>>> logs;
};

/// Where the file has the state of so many rows, which is null for a table with none.
result<const std::byte*> find_state(const tensor_file& file, const named_trained_table& given,
                                    std::int64_t rows) {
  const std::string name = given.name + ".state";
  if (has_state(given.table)) {
    const auto stored = find_like(file, {name, "F32", {rows * given.table.state().shape[1]}, {}});
    ROWPOOL_TRY(about(stored.status(), file.path().string()));
    return *stored;
  }
  if (file.find(name) != nullptr) {
    return invalid(file.path().string(), ": table '", given.name,
                   "' has state; expected memory for it");
  }
  return static_cast<const std::byte*>(nullptr);
}

status check_saved_ids(const tensor* listed, const saved_hashed& saved) {
  if (listed == nullptr) {
    return invalid("it has no list of ids; expected one saved from a hashed or a virtual table");
  }
  if (std::ranges::adjacent_find(saved.ids, std::greater_equal()) != saved.ids.end()) {
    return malformed("its ids are not ascending");
  }
  const std::optional<std::int64_t> needed =
      train::hashed_state_of(saved.to->table)->spec.default_id;
  return !needed || std::ranges::binary_search(saved.ids, *needed)
             ? status{}
             : invalid("it has no row for the default id ", *needed);
}

status plan_log(const file_reader& reader, const named_trained_table& given, load_plan& plan) {
  auto log = read_list(reader, given.name + ".changes");
  ROWPOOL_TRY(log.status());
  plan.logs.emplace_back(&given.table, std::move(*log));
  return {};
}

/// Finds and checks every array of a table, and writes none.
status plan_table(const file_reader& reader, any_memory& memory, const named_trained_table& given,
                  load_plan& plan) {
  const tensor_file& file = reader.file();
  ROWPOOL_TRY(check_given(given));
  const table_view& to = given.table.weights();
  const bool is_hashed = train::hashed_state_of(given.table) != nullptr;
  const auto from = is_hashed ? view_stored_rows(file, given.name) : view_table(file, given.name);
  ROWPOOL_TRY(from.status());
  if (const std::int64_t rows = is_hashed ? from->rows : to.rows;
      from->rows != rows || from->width != to.width || from->layout.format != to.layout.format) {
    return invalid(file.path().string(), ": table '", given.name, "' is ", from->rows, " x ",
                   from->width, " ", to_string(from->layout.format), "; expected ", rows, " x ",
                   to.width, " ", to_string(to.layout.format));
  }
  ROWPOOL_TRY(about(tracks_changes(given.table) ? plan_log(reader, given, plan) : status{},
                    file.path().string()));
  const auto stored = find_state(file, given, from->rows);
  if (is_hashed) {
    auto ids = stored ? read_list(reader, given.name + ".ids") : stored.status();
    ROWPOOL_TRY(ids.status());
    plan.hashed.push_back({&given, std::move(*ids), *from, *stored});
    return about(check_saved_ids(find_ids(file, given.name), plan.hashed.back()),
                 file.path().string(), ": table '", given.name, "'");
  }
  ROWPOOL_TRY(about(check_same_remap(reader, from->remap, memory, to.remap), file.path().string(),
                    ": table '", given.name, "'"));
  const auto add = [&](const std::string& name, const strided_copy& rows) -> status {
    if (rows.rows > 0) {
      const auto place = memory.await(name, rows.to);
      ROWPOOL_TRY(about(place.status(), file.path().string()));
      plan.copies.push_back({rows, *place});
    }
    return {};
  };
  const std::int64_t bytes = row_bytes(to.layout, to.width);
  ROWPOOL_TRY(add(given.name, {const_cast<std::byte*>(to.data), to.row_stride, from->data, bytes,
                               to.rows, bytes}));
  if (!stored || !has_state(given.table)) {
    return stored.status();
  }
  const tensor_view<float, 2>& state = given.table.state();
  return add(given.name + ".state", {reinterpret_cast<std::byte*>(state.data), 4 * state.strides[0],
                                     *stored, 4 * state.shape[1], to.rows, 4 * state.shape[1]});
}

/// Reads a few megabytes at a time, and leaves the padding between rows alone.
status copy_rows(const file_reader& reader, const row_copy& given) {
  const strided_copy& all = given.rows;
  if (given.place->is_host()) {
    return reader.read_rows({{all.from, all.bytes}}, all.rows, all.to, all.to_stride);
  }
  const std::int64_t most = ceil_div(std::int64_t{4} << 20, all.bytes);
  std::vector<std::byte> slice;
  for (std::int64_t first = 0; first < all.rows; first += most) {
    const std::int64_t count = std::min(most, all.rows - first);
    slice.resize(to_size(count * all.bytes));
    ROWPOOL_TRY(reader.read(all.from + first * all.bytes, slice));
    ROWPOOL_TRY(copy_now(*given.place, {all.to + first * all.to_stride, all.to_stride, slice.data(),
                                        all.bytes, count, all.bytes}));
  }
  return {};
}

/// Records start anew first, so that no delta follows a load that fails.
status carry_out(const file_reader& reader, any_memory& memory, load_plan& plan) {
  for (const auto& [table, log] : plan.logs) {
    ROWPOOL_TRY(restart_log(*table, {}));
  }
  for (const row_copy& each : plan.copies) {
    ROWPOOL_TRY(copy_rows(reader, each));
  }
  for (const saved_hashed& each : plan.hashed) {
    ROWPOOL_TRY(load_hashed(reader, memory, each));
  }
  for (auto& [table, log] : plan.logs) {
    ROWPOOL_TRY(restart_log(*table, std::move(log)));
  }
  return {};
}

result<training_step> read_step(const file_reader& reader, std::string_view optimizer) {
  const tensor_file& file = reader.file();
  ROWPOOL_TRY(check_version(file));
  const auto named = find_note(file, optimizer_key);
  if (!named) {
    return malformed("it names no optimizer, so it is no checkpoint");
  }
  if (*named != optimizer) {
    return invalid("it was trained with ", *named, "; expected ", optimizer);
  }
  const auto read = [&](const char* name, const char* dtype, auto& value) {
    const auto found = find_like(file, scalar(name, dtype, value));
    return found ? reader.read(*found, std::as_writable_bytes(std::span(&value, 1)))
                 : found.status();
  };
  training_step step;
  ROWPOOL_TRY(read(count_name, "I64", step.count));
  ROWPOOL_TRY(read(rate_name, "F32", step.learning_rate));
  return step;
}

std::vector<strided_tensor> tensors_of(const training_step& step) {
  return {{scalar(count_name, "I64", step.count)}, {scalar(rate_name, "F32", step.learning_rate)}};
}

metadata notes_of(std::string_view optimizer) {
  return {{std::string(version_key), std::string(format_version)},
          {std::string(optimizer_key), std::string(optimizer)}};
}

}  // namespace

status detail::save_streamed(const std::filesystem::path& path,
                             std::span<const streamed_table> tables, std::string_view optimizer,
                             const training_step& step, metadata notes) {
  std::vector<strided_tensor> tensors = tensors_of(step);
  notes.merge(notes_of(optimizer));
  for (const streamed_table& each : tables) {
    describe_table({each.name, each.shape}, tensors, notes);
    tensors.back().make = each.weights;
    if (!each.changes.empty()) {
      tensors.push_back(list_tensor(each.name + ".changes", each.changes));
    }
    for (const streamed_part& part : each.parts) {
      tensors.push_back(
          {{concat(each.name, part.suffix), part.dtype, {each.shape.rows * part.columns}, {}},
           each.shape.rows,
           part.columns * dtype_bits(part.dtype) / 8,
           part.make});
    }
  }
  return save_strided(path, std::move(tensors), notes);
}

status save_checkpoint(const std::filesystem::path& path,
                       std::span<const named_trained_table> tables, std::string_view optimizer,
                       const training_step& step) {
  std::vector<strided_tensor> tensors = tensors_of(step);
  metadata notes = notes_of(optimizer);
  any_memory memory;
  kept_lists lists;
  const auto add = [&](const named_trained_table& each) -> status {
    ROWPOOL_TRY(check_given(each));
    auto log = log_of(each.table);
    ROWPOOL_TRY(log.status());
    if (!log->empty()) {
      tensors.push_back(list_tensor(each.name + ".changes", lists.emplace_back(std::move(*log))));
    }
    if (train::hashed_state_of(each.table) != nullptr) {
      return add_hashed(each, memory, lists, tensors, notes);
    }
    if (has_state(each.table)) {
      tensors.push_back(state_of(each));
    }
    return add_table({each.name, each.table.weights()}, tensors, notes);
  };
  for (const named_trained_table& each : tables) {
    ROWPOOL_TRY(about(add(each), path.string()));
  }
  return save_strided(path, std::move(tensors), notes);
}

result<training_step> load_checkpoint(const std::filesystem::path& path,
                                      std::span<const named_trained_table> tables,
                                      std::string_view optimizer) {
  const auto reader = file_reader::open(path);
  ROWPOOL_TRY(reader.status());
  result<training_step> step = read_step(*reader, optimizer);
  ROWPOOL_TRY(about(step.status(), path.string()));
  any_memory memory;
  load_plan plan;
  for (const named_trained_table& each : tables) {
    ROWPOOL_TRY(catch_out_of_memory(path.native(), [&] {
      return each.table.is_frozen() ? status{} : plan_table(*reader, memory, each, plan);
    }));
  }
  ROWPOOL_TRY(
      about(catch_out_of_memory(path.native(), [&] { return carry_out(*reader, memory, plan); }),
            path.string(), ": the tables are partly loaded"));
  return step;
}

}  // namespace rowpool::io
