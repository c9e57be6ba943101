// Any bytes, as a file of tables, a model, a delta, a request and a checkpoint.

#include <algorithm>
#include <array>

#include <rowpool/backend/executors.hpp>
#include <rowpool/hashed.hpp>
#include <rowpool/io.hpp>
#include <rowpool/io/model.hpp>
#include <rowpool/lookup/lookup.hpp>

#include "src/support/checksum.hpp"
#include "tests/fuzz/tables.hpp"
#include "tests/support/scratch.hpp"

namespace rowpool::fuzz {
namespace {

/// What a model with keys does next: it takes an insert and an erasure, and the file as a delta.
void change_live(const io::model& model, const std::string& path) {
  const cpu::executor exec;
  const result<live_plan> live = io::make_live_plan(exec, model);
  require(live.status());
  accepted(io::apply_delta(exec, *live, path));
  for (int t = 0; t < std::ssize(model.tables()); ++t) {
    const std::array<std::int64_t, 2> ids{-1, 3};
    const std::vector<float> values(
        2 * detail::to_size(std::min<std::int64_t>(model.tables().data()[t].table.width, 4096)));
    accepted(live->update(exec, {{.table = t,
                                  .ids = ids,
                                  .rows = view(values.data(), 2, std::ssize(values) / 2),
                                  .insert = true,
                                  .erased = {ids.data(), 1}}}));
    read_ends(live->tables().data()[t].view());
  }
}

/// A hashed table loads it, and publishes a delta since it.
void use_with_hashed(const std::string& path, const std::string& optimizer) {
  const cpu::executor exec;
  const std::array tables{
      io::named_trained_table{"items", hashed_table::make(exec, {.width = 4}).value()}};
  accepted(io::load_checkpoint(path, tables, optimizer).status());
  read_ends(tables[0].table.weights());
  accepted(io::publish(exec, path + ".delta", make_trainer(exec, {tables[0].table}).value(),
                       {&tables[0].name, 1}, {.since = path}));
}

void open_in_every_way(const std::string& path) {
  make_older(path);
  const auto file = io::safetensors_file::open(path);
  if (!accepted(file.status())) {
    return;
  }
  for (const std::string& name : io::table_names(*file)) {
    if (const auto rows = io::view_table(*file, name); accepted(rows.status())) {
      read_ends(*rows);
    }
    accepted(io::load_stored_rows(path, name).status());
  }
  accepted(io::load_request(path).status());
  if (const auto model = io::open_model(cpu::executor(), path, {.repack = true});
      accepted(model.status())) {
    std::ranges::for_each(model->plan().tables(), read_ends);
    change_live(*model, path);
  }
  accepted(io::apply_delta(
      cpu::executor(),
      io::make_live_plan(cpu::executor(), io::open_model(cpu::executor(), ROWPOOL_TESTS_DIR
                                                         "/storage/published-v1/model.safetensors")
                                              .value())
          .value(),
      path));
  const auto optimizer = file->metadata().find("rowpool.optimizer");
  const std::string name = optimizer != file->metadata().end() ? optimizer->second : "";
  accepted(io::load_checkpoint(path, {}, name).status());
  use_with_hashed(path, name);
}

}  // namespace
}  // namespace rowpool::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const rowpool::test::scratch folder;
  std::string bytes(rowpool::fuzz::text_of(data, size));
  rowpool::fuzz::open_in_every_way(folder.write("given", bytes));
  // Again with the header's length mended, so that edits to the header get past it.
  if (const std::size_t end = bytes.rfind("}}"); end != std::string::npos && end > 8) {
    const std::uint64_t length = std::min(bytes.find_first_not_of("} ", end), size) - 8;
    bytes.replace(0, 8, reinterpret_cast<const char*>(&length), 8);
    // And with the checksum that ends a delta.
    const std::size_t covered = std::max<std::size_t>(size, 16) - 8;
    if (bytes.find("rowpool.checksum") < covered) {
      rowpool::detail::store(&bytes[covered], rowpool::detail::checksum(bytes.data(), covered));
    }
    rowpool::fuzz::open_in_every_way(folder.write("mended", bytes));
  }
  return 0;
}
