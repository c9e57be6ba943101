// Two lookups with variable batches write into one buffer, ready for an all-to-all.

#include <array>
#include <cstdint>
#include <iostream>
#include <vector>

#include <rowpool/rowpool.hpp>

namespace rp = rowpool;

int main() {
  const std::array<float, 4> user_rows = {1, 1, 2, 2};
  const std::array<float, 3> item_rows = {10, 20, 30};
  const rp::default_executor exec;
  const rp::plan users = rp::make_plan(exec, {rp::view(user_rows.data(), 2, 2)}).value();
  const rp::plan items = rp::make_plan(exec, {rp::view(item_rows.data(), 3, 1)}).value();

  // Once: room for a layout of two features, two ranks and two lookups.
  std::array<std::int64_t, rp::vbe_storage_size(2, 2, 2)> storage{};

  // For each request: the samples of each feature from each rank.
  const std::array<std::int64_t, 2> user_sizes = {1, 1};
  const std::array<std::int64_t, 2> item_sizes = {2, 1};
  const rp::vbe_lookup of_users{users.feature_widths(), rp::view(user_sizes.data(), 1, 2)};
  const rp::vbe_lookup of_items{items.feature_widths(), rp::view(item_sizes.data(), 1, 2)};
  const rp::vbe_layout layout = rp::make_vbe_layout({of_users, of_items}, storage).value();

  std::vector<float> buffer(static_cast<std::size_t>(layout.output_size()));
  const auto out = rp::view(buffer.data(), layout.output_size());
  const std::array ids = {0, 1, 2};
  const std::array one_id_each = {rp::feature_bags{.indices = ids, .length = 1}};
  rp::pooled_lookup(exec, users, one_id_each, layout.part(0), out).throw_if_error();
  rp::pooled_lookup(exec, items, one_id_each, layout.part(1), out).throw_if_error();

  std::int64_t next = 0;
  for (std::int64_t rank = 0; rank < layout.ranks(); ++rank) {
    std::cout << "rank " << rank << ": ";
    for (std::int64_t left = layout.rank_size(rank); left > 0; --left) {
      std::cout << out(next++) << ' ';
    }
    std::cout << '\n';
  }
}
