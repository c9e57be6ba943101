#include "benchmarks/compare/kernels/traffic.hpp"

#include <algorithm>
#include <cstring>

#include "src/harness/any_rows.hpp"

namespace rowpool::bench {
namespace {

/// Repeats a prime number of random rows, which is much quicker than drawing them all.
void fill_rows(const mutable_table_view& rows, random_stream& random) {
  const std::int64_t period = std::min<std::int64_t>(rows.rows, 509);
  std::vector<float> values(static_cast<std::size_t>(period * rows.width));
  std::ranges::generate(values, [&] { return random.centred(); });
  encode_or_draw(cpu::executor{}, table_view(values.data(), period, rows.width, {}),
                 rows.slice(0, period))
      .throw_if_error();
  for (std::int64_t first = period; first < rows.rows; first += period) {
    std::memcpy(rows.row(first), rows.data,
                static_cast<std::size_t>(std::min(period, rows.rows - first) * rows.row_stride));
  }
}

}  // namespace

traffic::traffic(const race_shape& shape, row_format format, std::span<std::byte> memory)
    : shape_(shape) {
  const auto kinds = 1 + std::count_if(shape.widths.begin() + 1, shape.widths.end(),
                                       [](std::int64_t width) { return width > 0; });
  for (int number = 0; number < shape.tables; ++number) {
    const std::int64_t width = shape.widths.data()[number % kinds];
    const std::int64_t rows =
        std::min(shape.rows, shape.bytes / shape.tables / row_bytes({format}, width));
    const mutable_table_view placed = place_table(memory, rows, width, {format}).value();
    memory = memory.subspan(
        static_cast<std::size_t>(detail::round_up(rows * placed.row_stride, 4 * kib)));
    fill_rows(placed, random_);
    tables_.emplace_back(placed);
    samplers_.emplace_back(rows, shape.zipf);
    columns_.push_back(out_width_);
    out_width_ = shape.is_sequence() ? width : out_width_ + width;
  }
  if (shape.call == race_call::scores) {
    queries_.resize(static_cast<std::size_t>(shape.batch * out_width_));
    std::ranges::generate(queries_, [&] { return random_.centred(); });
    out_width_ = shape.longest;
  }
  if (shape.is_sequence() && format == row_format::int4) {
    out_layout_ = {format};
  }
}

table traffic::make_output() const {
  const std::int64_t rows =
      shape_.batch * (shape_.is_sequence() ? shape_.tables * shape_.longest : 1);
  return table::zeros(rows, out_width_, out_layout_).value();
}

race_request traffic::draw() {
  race_request made{{}, {0}, {}};
  for (const id_sampler& sampler : samplers_) {
    for (std::int64_t bag = 0; bag < shape_.batch; ++bag) {
      for (std::int64_t left =
               shape_.shortest + random_.below(shape_.longest - shape_.shortest + 1);
           left > 0; --left) {
        made.indices.push_back(static_cast<std::int32_t>(sampler(random_)));
      }
      made.offsets.push_back(static_cast<std::int32_t>(made.indices.size()));
    }
  }
  if (shape_.is_hashed()) {
    made.keys.resize(made.indices.size());
    std::ranges::transform(made.indices, made.keys.begin(), key_of);
  }
  made.weights.resize(shape_.weighted ? made.indices.size() : 0);
  std::ranges::generate(made.weights, [&] { return random_.centred(); });
  return made;
}

}  // namespace rowpool::bench
