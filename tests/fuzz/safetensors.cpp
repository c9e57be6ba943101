// Any bytes, as a file of tables, a model, a request and a checkpoint.

#include <algorithm>
#include <array>

#include <rowpool/backend/executors.hpp>
#include <rowpool/io.hpp>
#include <rowpool/io/model.hpp>
#include <rowpool/lookup/lookup.hpp>

#include "tests/fuzz/fuzz.hpp"
#include "tests/support/scratch.hpp"

namespace rowpool::fuzz {
namespace {

/// Whatever opens must be safe to look up, at both of its ends.
void read_ends(const table_view& rows) {
  if (rows.width > 4096) {
    return;
  }
  const cpu::executor exec;
  const result<plan> run = make_plan(exec, {rows});
  require(run.status());
  const std::array<std::int64_t, 3> ids{0, 1, rows.ids() - 1};
  std::vector<float> out(static_cast<std::size_t>(rows.width));
  const std::array offsets{0, 3};
  require(pooled_lookup(exec, *run, bags{ids, offsets}, view(out.data(), 1, rows.width),
                        {bounds_policy::skip}));
}

void open_in_every_way(const std::string& path) {
  // Opening a file that was written just now would wait for the clock to tick.
  std::filesystem::last_write_time(
      path, std::filesystem::last_write_time(path) - std::chrono::seconds(1));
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
  }
  const auto optimizer = file->metadata().find("rowpool.optimizer");
  accepted(
      io::load_checkpoint(path, {}, optimizer != file->metadata().end() ? optimizer->second : "")
          .status());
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
    rowpool::fuzz::open_in_every_way(folder.write("mended", bytes));
  }
  return 0;
}
