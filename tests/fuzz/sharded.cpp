// Any bytes, as a sharded checkpoint: the files of two ranks and the manifest, each ended by a
// mark.

#include <algorithm>
#include <array>

#include <rowpool/backend/executors.hpp>
#include <rowpool/dist.hpp>

#include "tests/fuzz/fuzz.hpp"
#include "tests/support/lone_rank.hpp"
#include "tests/support/scratch.hpp"

namespace rowpool::fuzz {
namespace {

constexpr std::string_view mark = "END OF FILE";

/// Loads the tables of tests/dist/checkpoint-v1, whole. A refusal must leave them as they were.
void load(const std::string& folder) {
  const dist::model whole{{{"users", 7, 3}, {"items", 2, 8, {row_format::fp16}}}, {{0}, {1}}};
  std::vector<float> users(21);
  std::vector<float> users_state(21);
  std::vector<float16> items(16);
  std::vector<float> items_state(16);
  const dist::local_shards own{
      {trained_table(view(users.data(), 7, 3), view(users_state.data(), 7, 3)),
       trained_table(view(items.data(), 2, 8), view(items_state.data(), 2, 8))}};
  const auto sharded =
      dist::make_sharded(cpu::executor(), std::make_shared<test::lone_rank>(), whole,
                         dist::plan_shards(whole, {.ranks = 1}).value(), own);
  require(sharded.status());
  const auto is_blank = [](const auto& values) {
    return std::ranges::all_of(std::as_bytes(std::span(values)),
                               [](std::byte each) { return each == std::byte{}; });
  };
  require(
      accepted(sharded->load(folder, adagrad{}).status()) ||
          (is_blank(users) && is_blank(users_state) && is_blank(items) && is_blank(items_state)),
      "a refused checkpoint changed the tables");
}

}  // namespace
}  // namespace rowpool::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace rowpool::fuzz;
  static const rowpool::test::scratch folder;
  std::string_view rest = text_of(data, size);
  for (const std::string name : {"generation-1.rank-0", "generation-1.rank-1", "manifest"}) {
    const std::string_view file = rest.substr(0, rest.find(mark));
    static_cast<void>(folder.write(name + ".safetensors", std::string(file)));
    rest.remove_prefix(std::min(file.size() + mark.size(), rest.size()));
  }
  load(folder / ".");
  return 0;
}
