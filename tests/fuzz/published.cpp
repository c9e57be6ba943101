// Any bytes, as a GGUF file, as both files of a split one, and as the index of a checkpoint.

#include <algorithm>

#include <rowpool/io.hpp>

#include "tests/fuzz/tables.hpp"
#include "tests/support/scratch.hpp"

namespace rowpool::fuzz {
namespace {

void open_tables(const std::string& path) {
  const auto file = io::tensor_file::map(path);
  if (!accepted(file.status())) {
    return;
  }
  for (const std::string& name : io::table_names(*file)) {
    if (const auto parts = io::view_table_parts(*file, name); accepted(parts.status())) {
      std::ranges::for_each(*parts, read_ends);
    }
    accepted(io::load_table(path, name).status());
  }
}

std::string written(const test::scratch& folder, const std::string& name, std::string_view bytes) {
  const std::string path = folder.write(name, std::string(bytes));
  make_older(path);
  return path;
}

/// A file for an index to name.
std::string save_shards(const test::scratch& folder) {
  const std::array<float, 4> values{1, 2, 3, 4};
  const table_view rows = view(values.data(), 2, 2);
  const std::string path = folder / "shards";
  require(io::save_tables(
      path, std::array{io::named_table{"e.shard_0", rows}, io::named_table{"e.shard_1", rows}}));
  make_older(path);
  return path;
}

}  // namespace
}  // namespace rowpool::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace rowpool::fuzz;
  static const rowpool::test::scratch folder;
  static const std::string shards = save_shards(folder);
  const std::string_view bytes = text_of(data, size);
  const std::size_t second = std::min(bytes.find("GGUF", 1), size);
  written(folder, "model-00002-of-00002.gguf", bytes.substr(second));
  open_tables(written(folder, "model-00001-of-00002.gguf", bytes.substr(0, second)));
  open_tables(written(folder, "index.json", bytes));
  return 0;
}
