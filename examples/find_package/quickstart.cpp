#include <iostream>
#include <vector>

#include <rowpool/rowpool.hpp>

namespace rp = rowpool;

int main() {
  const std::vector<float> values = {0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23, 30, 31, 32, 33};
  const rp::table_view items = rp::view(values.data(), 4, 4);                 // borrows your rows
  const rp::table users = rp::quantize(items, rp::row_format::int2).value();  // owns a copy

  const rp::default_executor exec;  // the calling thread, with the best SIMD that it has
  const rp::plan plan = rp::make_plan(exec, {users.view(), items},
                                      {{.table = 0}, {.table = 1, .pooling = rp::pooling::mean}})
                            .value();

  // Two samples. Feature 0 has the bags {1, 3} and {}; feature 1 has {1, 3} and {3}.
  const std::vector<int> indices = {1, 3, 1, 3, 3};
  const std::vector<int> offsets = {0, 2, 2, 4, 5};
  std::vector<float> memory(16);
  const auto out = rp::view(memory.data(), 2, plan.width());
  rp::pooled_lookup(exec, plan, rp::bags{.indices = indices, .offsets = offsets}, out)
      .throw_if_error();

  for (int sample = 0; sample < 2; ++sample) {
    for (int column = 0; column < plan.width(); ++column) {
      std::cout << out(sample, column) << ' ';  // 40 42 44 46 20 21 22 23, then 0 0 0 0 30 31 32 33
    }
    std::cout << '\n';
  }
}
