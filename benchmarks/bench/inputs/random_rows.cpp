#include "benchmarks/bench/inputs/random_rows.hpp"

#include <algorithm>
#include <vector>

#include "src/harness/any_rows.hpp"

namespace rowpool::bench {

void random_rows::fill(const cpu::executor& exec, const mutable_table_view& to) {
  // A slice at a time, so that a quantized table needs no FP32 copy.
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a table has a column or more.
  const std::int64_t slice_rows = std::max<std::int64_t>(1, (1 << 16) / to.width);
  std::vector<float> values;
  for (std::int64_t first = 0; first < to.rows; first += slice_rows) {
    const std::int64_t count = std::min(slice_rows, to.rows - first);
    values.resize(static_cast<std::size_t>(count * to.width));
    std::ranges::generate(values, [&] { return random_.centred(); });
    encode_or_draw(exec, view(values.data(), count, to.width), to.slice(first, count))
        .throw_if_error();
  }
}

}  // namespace rowpool::bench
