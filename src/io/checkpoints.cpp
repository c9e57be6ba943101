#include <vector>

#include <rowpool/io/checkpoints.hpp>
#include <rowpool/io/detail/streamed.hpp>

#include "src/io/any_memory.hpp"
#include "src/io/format.hpp"
#include "src/io/memory.hpp"
#include "src/io/remaps.hpp"

namespace rowpool::io {
namespace {

using detail::about;
using detail::invalid;
using detail::malformed;

constexpr std::string_view optimizer_key = "rowpool.optimizer";
constexpr const char* count_name = "rowpool.step";
constexpr const char* rate_name = "rowpool.learning_rate";

template <class T>
tensor scalar(const char* name, const char* dtype, const T& value) {
  return {name, dtype, {1}, std::as_bytes(std::span(&value, 1))};
}

/// It has one dimension, so that nothing takes it for a table.
detail::strided_tensor state_of(const named_trained_table& given) {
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

result<const tensor*> find_like(const safetensors_file& file, const tensor& wanted) {
  const tensor* found = file.find(wanted.name);
  if (found == nullptr || found->dtype != wanted.dtype || found->shape != wanted.shape) {
    return malformed("tensor '", wanted.name, "' is ",
                     found == nullptr ? "missing" : detail::describe(*found), "; expected ",
                     detail::describe(wanted));
  }
  return found;
}

struct row_copy {
  std::string name;
  detail::strided_copy rows;
  const detail::device* place = nullptr;
};

status list_copies(const detail::file_reader& reader, detail::any_memory& memory,
                   const named_trained_table& given, std::vector<row_copy>& copies) {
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
  ROWPOOL_TRY(about(detail::check_same_remap(reader, from->remap, memory, to.remap),
                    file.path().string(), ": table '", given.name, "'"));
  const std::int64_t bytes = row_bytes(to.layout, to.width);
  copies.push_back(
      {given.name,
       {const_cast<std::byte*>(to.data), to.row_stride, from->data, bytes, to.rows, bytes}});
  if (!has_state(given.table)) {
    return file.find(given.name + ".state") == nullptr
               ? status{}
               : invalid(file.path().string(), ": table '", given.name,
                         "' has state; expected memory for it");
  }
  const tensor_view<float, 2>& state = given.table.state();
  const auto stored = find_like(file, state_of(given).header);
  ROWPOOL_TRY(about(stored.status(), file.path().string()));
  copies.push_back({given.name + ".state",
                    {reinterpret_cast<std::byte*>(state.data), 4 * state.strides[0],
                     (*stored)->bytes.data(), 4 * state.shape[1], to.rows, 4 * state.shape[1]}});
  return {};
}

/// Reads a few megabytes at a time, and leaves the padding between rows alone.
status copy_rows(const detail::file_reader& reader, const row_copy& given) {
  const detail::strided_copy& all = given.rows;
  if (given.place->is_host()) {
    return reader.read_rows({{all.from, all.bytes}}, all.rows, all.to, all.to_stride);
  }
  const std::int64_t most = rowpool::detail::ceil_div(std::int64_t{4} << 20, all.bytes);
  std::vector<std::byte> slice;
  for (std::int64_t first = 0; first < all.rows; first += most) {
    const std::int64_t count = std::min(most, all.rows - first);
    slice.resize(rowpool::detail::to_size(count * all.bytes));
    ROWPOOL_TRY(reader.read(all.from + first * all.bytes, slice));
    ROWPOOL_TRY(detail::copy_now(*given.place, {all.to + first * all.to_stride, all.to_stride,
                                                slice.data(), all.bytes, count, all.bytes}));
  }
  return {};
}

/// Finds every array before it writes any.
status copy_all(const detail::file_reader& reader, detail::any_memory& memory,
                std::vector<row_copy> copies) {
  std::erase_if(copies, [](const row_copy& each) { return each.rows.rows == 0; });
  for (row_copy& each : copies) {
    const auto place = memory.await(each.name, each.rows.to);
    ROWPOOL_TRY(place.status());
    each.place = *place;
  }
  for (const row_copy& each : copies) {
    ROWPOOL_TRY(about(copy_rows(reader, each), "the tables are partly loaded"));
  }
  return {};
}

result<training_step> read_step(const detail::file_reader& reader, std::string_view optimizer) {
  const safetensors_file& file = reader.file();
  const auto named = file.metadata().find(optimizer_key);
  if (named == file.metadata().end()) {
    return malformed("it names no optimizer, so it is no checkpoint");
  }
  if (named->second != optimizer) {
    return invalid("it was trained with ", named->second, "; expected ", optimizer);
  }
  training_step step;
  const auto count = find_like(file, scalar(count_name, "I64", step.count));
  ROWPOOL_TRY(count.status());
  const auto rate = find_like(file, scalar(rate_name, "F32", step.learning_rate));
  ROWPOOL_TRY(rate.status());
  ROWPOOL_TRY(
      reader.read((*count)->bytes.data(), std::as_writable_bytes(std::span(&step.count, 1))));
  ROWPOOL_TRY(reader.read((*rate)->bytes.data(),
                          std::as_writable_bytes(std::span(&step.learning_rate, 1))));
  return step;
}

std::vector<detail::strided_tensor> tensors_of(const training_step& step) {
  return {{scalar(count_name, "I64", step.count)}, {scalar(rate_name, "F32", step.learning_rate)}};
}

metadata notes_of(std::string_view optimizer) {
  return {{std::string(detail::version_key), std::string(detail::format_version)},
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
  std::vector<detail::strided_tensor> tensors = tensors_of(step);
  metadata notes = notes_of(optimizer);
  for (const named_trained_table& each : tables) {
    ROWPOOL_TRY(about(check_given(each), path.string()));
    ROWPOOL_TRY(
        about(detail::add_table({each.name, each.table.weights()}, tensors, notes), path.string()));
    if (has_state(each.table)) {
      tensors.push_back(state_of(each));
    }
  }
  return detail::save_strided(path, std::move(tensors), notes);
}

result<training_step> load_checkpoint(const std::filesystem::path& path,
                                      std::span<const named_trained_table> tables,
                                      std::string_view optimizer) {
  const auto reader = detail::file_reader::open(path);
  ROWPOOL_TRY(reader.status());
  ROWPOOL_TRY(about(detail::check_version(reader->file()), path.string()));
  result<training_step> step = read_step(*reader, optimizer);
  ROWPOOL_TRY(about(step.status(), path.string()));
  detail::any_memory memory;
  std::vector<row_copy> copies;
  for (const named_trained_table& each : tables) {
    ROWPOOL_TRY(detail::catch_out_of_memory(path.native(), [&] {
      return each.table.is_frozen() ? status{} : list_copies(*reader, memory, each, copies);
    }));
  }
  ROWPOOL_TRY(about(copy_all(*reader, memory, std::move(copies)), path.string()));
  return step;
}

}  // namespace rowpool::io
