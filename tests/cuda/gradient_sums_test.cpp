// A row's gradient has the bits of a sum in the order of its occurrences, a chunk at a time,
// whichever warps and blocks share it. That takes a stable sort too.

#include <cmath>
#include <functional>
#include <utility>

#include "tests/cuda/choices.hpp"
#include "tests/train/rig.hpp"

namespace rowpool::test {
namespace {

/// Weighted bags of one feature, in which row r occurs `counts[r]` times.
template <class Gradient = float>
class counted_rows {
 public:
  counted_rows(const ints& counts, std::int64_t width) : rows_(std::ssize(counts)), width_(width) {
    dice random(4);
    for (std::int32_t row = 0; row < rows_; ++row) {
      ids_.insert(ids_.end(), static_cast<std::size_t>(counts.data()[row]), row);
    }
    const std::int64_t size = std::ssize(ids_);
    for (std::int64_t i = 1; i < size; ++i) {
      std::swap(ids_.data()[i], ids_.data()[random.between(0, i)]);
    }
    for (std::int64_t bag = 0; bag <= batch; ++bag) {
      offsets_.push_back(static_cast<std::int32_t>(size * bag / batch));
    }
    weights_ = random.reals(size);
    const floats drawn = random.reals(batch * width);
    gradient_ = std::vector<Gradient>(drawn.begin(), drawn.end());
  }

  /// `limit` clips the output's gradient, unless it is 0.
  [[nodiscard]] floats expected(float limit) const {
    floats totals(static_cast<std::size_t>(rows_ * width_));
    floats chunks = totals;
    ints seen(static_cast<std::size_t>(rows_));
    for (std::int64_t i = 0, bag = 0; i < std::ssize(ids_); ++i) {
      bag += i == offsets_.data()[bag + 1] ? 1 : 0;
      const std::int64_t row = ids_.data()[i];
      const bool is_full = ++seen.data()[row] % detail::chunk_rows == 0;
      for (std::int64_t c = 0; c < width_; ++c) {
        const auto value = static_cast<float>(gradient_.data()[bag * width_ + c]);
        float& sum = chunks.data()[row * width_ + c];
        sum =
            std::fma(weights_.data()[i], limit > 0 ? std::clamp(value, -limit, limit) : value, sum);
        totals.data()[row * width_ + c] += is_full ? std::exchange(sum, 0.0F) : 0;
      }
    }
    std::ranges::transform(totals, chunks, totals.begin(), std::plus());
    return totals;
  }

  [[nodiscard]] floats on_device(float limit) const {
    rig on;
    const floats zeros(static_cast<std::size_t>(rows_ * width_));
    const trainer model = make_trainer(on.exec, {on.table(rows_, width_, zeros)}).value();
    const grouping rows =
        group_pooled(on.exec, model, bags{on.put(ids_), on.put(offsets_), on.put(weights_)},
                     view(on.put(gradient_).data(), batch, width_),
                     on.options(model, {std::ssize(ids_), batch}))
            .value();
    const dense_gradient sums{on.put(zeros)};
    require_ok(on.settle(accumulate(on.exec, rows, sums, {.max_gradient = limit})));
    return copy_of(sums.values);
  }

 private:
  static constexpr std::int64_t batch = 50;

  std::int64_t rows_;
  std::int64_t width_;
  ints ids_;
  ints offsets_;
  floats weights_;
  std::vector<Gradient> gradient_;
};

TEST_CASE("hot rows are summed in order, at every length and width") {
  const std::int64_t width = GENERATE(3, 16, 44, 128, 260);
  const float limit = GENERATE(0.0F, 0.5F);
  CAPTURE(width, limit);
  const counted_rows request(
      {256, 257, 255, 1, 32, 33, 63, 64, 65, 65, 65, 65, 0, 128, 129, 512, 513, 65, 700, 2, 257},
      width);
  CHECK((request.on_device(limit) == request.expected(limit)));
}

TEST_CASE("hot rows of a 16-bit gradient are summed in order") {
  const std::int64_t width = GENERATE(3, 16, 132);
  CAPTURE(width);
  const ints counts{5, detail::train::device_chunks::least + 1, 600};
  const counted_rows<float16> fp16(counts, width);
  CHECK((fp16.on_device(0) == fp16.expected(0)));
  const counted_rows<bfloat16> bf16(counts, width);
  CHECK((bf16.on_device(0) == bf16.expected(0)));
}

TEST_CASE("a hot row may start at any position") {
  ints counts(70, detail::train::device_chunks::least + 1);
  counts.resize(100, detail::chunk_rows + 9);
  const counted_rows request(counts, 4);
  CHECK((request.on_device(0) == request.expected(0)));
}

TEST_CASE("the order holds for the largest tiles of the sort, and blocks with many chunks") {
  const chosen_launches chosen({.small_sort_tiles = 0, .hot_places = 128});
  ints counts(3000, 14);
  counts[1700] = 70 * detail::chunk_rows + 1;
  const counted_rows request(counts, 6);
  CHECK((request.on_device(0) == request.expected(0)));
}

}  // namespace
}  // namespace rowpool::test
