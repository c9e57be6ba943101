#include <vector>

#include <rowpool/formats/detail/remapped_row.hpp>
#include <rowpool/io/checkpoints.hpp>
#include <rowpool/io/detail/streamed.hpp>

#include "src/io/any_memory.hpp"
#include "src/io/file_reader.hpp"
#include "src/io/format.hpp"
#include "src/io/memory.hpp"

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
                   "' is the cache of tiered tables, whose slots are not its rows; save their "
                   "snapshot instead");
  }
  return given.table.is_frozen() ? status{}
                                 : about(rowpool::detail::train::check_trained(given.table),
                                         "table '", given.name, "'");
}

/// Room for a remapping in host memory.
struct host_copy {
  explicit host_copy(const row_remap& like)
      : bytes(to_size(like.entries.size() * like.entries.element_bytes())),
        remap{like.kind, like.entries.moved_to(bytes.data()), like.ids} {}

  std::vector<std::byte> bytes;
  row_remap remap;
};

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
    key_buckets<>(listed.entries).for_each(check);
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
  host_copy from_file(saved);
  ROWPOOL_TRY(reader.read(saved.entries.data(), from_file.bytes));
  host_copy from_caller(given);
  const auto place = memory.await("the remapping", given.entries.data());
  ROWPOOL_TRY(place.status());
  ROWPOOL_TRY((*place)->copy_and_wait(from_caller.bytes.data(), given.entries.data(),
                                      from_caller.bytes.size()));
  ROWPOOL_TRY(compare(from_file.remap, from_file.remap, from_caller.remap));
  return compare(from_caller.remap, from_file.remap, from_caller.remap);
}

struct row_copy {
  strided_copy rows;
  const device* place;
};

/// Finds and checks every array of a table, and writes none.
status list_copies(const file_reader& reader, any_memory& memory, const named_trained_table& given,
                   std::vector<row_copy>& copies) {
  const safetensors_file& file = reader.file();
  ROWPOOL_TRY(check_given(given));
  const table_view& to = given.table.weights();
  const auto from = view_table(file, given.name);
  ROWPOOL_TRY(from.status());
  if (from->rows != to.rows || from->width != to.width || from->layout.format != to.layout.format) {
    return invalid(file.path().string(), ": table '", given.name, "' is ", from->rows, " x ",
                   from->width, " ", to_string(from->layout.format), "; expected ", to.rows, " x ",
                   to.width, " ", to_string(to.layout.format));
  }
  ROWPOOL_TRY(about(check_same_remap(reader, from->remap, memory, to.remap), file.path().string(),
                    ": table '", given.name, "'"));
  const auto add = [&](const std::string& name, const strided_copy& rows) -> status {
    if (rows.rows > 0) {
      const auto place = memory.await(name, rows.to);
      ROWPOOL_TRY(about(place.status(), file.path().string()));
      copies.push_back({rows, *place});
    }
    return {};
  };
  const std::int64_t bytes = row_bytes(to.layout, to.width);
  ROWPOOL_TRY(add(given.name, {const_cast<std::byte*>(to.data), to.row_stride, from->data, bytes,
                               to.rows, bytes}));
  if (!has_state(given.table)) {
    return file.find(given.name + ".state") == nullptr
               ? status{}
               : invalid(file.path().string(), ": table '", given.name,
                         "' has state; expected memory for it");
  }
  const tensor_view<float, 2>& state = given.table.state();
  const auto stored = find_like(file, state_of(given).header);
  ROWPOOL_TRY(about(stored.status(), file.path().string()));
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

result<training_step> read_step(const file_reader& reader, std::string_view optimizer) {
  const safetensors_file& file = reader.file();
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
  for (const named_trained_table& each : tables) {
    ROWPOOL_TRY(about(check_given(each), path.string()));
    ROWPOOL_TRY(about(add_table({each.name, each.table.weights()}, tensors, notes), path.string()));
    if (has_state(each.table)) {
      tensors.push_back(state_of(each));
    }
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
  std::vector<row_copy> copies;
  for (const named_trained_table& each : tables) {
    ROWPOOL_TRY(catch_out_of_memory(path.native(), [&] {
      return each.table.is_frozen() ? status{} : list_copies(*reader, memory, each, copies);
    }));
  }
  for (const row_copy& each : copies) {
    ROWPOOL_TRY(about(copy_rows(*reader, each), path.string(), ": the tables are partly loaded"));
  }
  return step;
}

}  // namespace rowpool::io
