// The gradient of a max, against the rule written out for one column at a time. All values are
// small multiples of a half, so that ties abound and every sum is exact in any order.

#include <algorithm>
#include <cmath>

#include "tests/train/rig.hpp"

namespace rowpool::test {
namespace {

/// Its first feature is a max over a pruned table, with padding. Its second is a sum over a table
/// of another width.
class max_case {
 public:
  static constexpr std::int64_t rows = 12;
  static constexpr std::int64_t sum_width = 40;
  static constexpr std::int64_t samples = 14;
  static constexpr std::int32_t padding = 12;
  static constexpr std::int32_t pruned_id = 13;

  max_case(std::int64_t width, std::uint64_t seed) : width_(width), dice_(seed) {
    for (std::int64_t i = 0; i < rows * width; ++i) {
      values_.push_back(i / width == 1 || i / width == 2 ? -infinity
                        : dice_.one_in(6) ? dice_.pick({nan, -nan, infinity, -infinity})
                                          : dice_.pick({-2.0F, -1.0F, -0.0F, 0.0F, 1.0F, 2.0F}));
    }
    // Bags that are empty, that have no row, that have one, and in which none beats minus infinity.
    for (const ints& bag : {ints{}, ints{padding, pruned_id}, ints{3}, ints{pruned_id, 4},
                            ints{5, padding}, ints{padding, 2, 1}}) {
      add_bag(bag);
    }
    // Row 0 is hot enough to be summed in chunks, and its bag is longer than one.
    ints hot(narrow() ? 270 : 3, 0);
    hot.push_back(6);
    add_bag(hot);
    while (std::ssize(offsets_) <= 2 * samples) {
      ints bag(static_cast<std::size_t>(dice_.between(2, 7)));
      const std::int64_t last = std::ssize(offsets_) <= samples ? pruned_id : 1;
      std::ranges::generate(bag, [&] { return static_cast<std::int32_t>(dice_.between(0, last)); });
      add_bag(bag);
    }
    weighted_ = dice_.one_in(2);
    weights_.resize(indices_.size());
    std::ranges::generate(weights_, [&] {
      return weighted_ ? dice_.pick({1.0F, 1.0F, -1.0F, 0.5F, 0.0F}) : 1;
    });
    limit_ = dice_.pick({0.0F, 3.0F});
    for (std::int64_t i = 0; i < samples * (width + sum_width); ++i) {
      gradient_.push_back(dice_.one_in(60) ? dice_.pick({nan, infinity, -infinity})
                                           : static_cast<float>(dice_.between(-5, 5)));
    }
  }

  /// Returns the first value of the dense gradient that is wrong, or -1.
  template <class Weight, class Gradient>
  std::int64_t first_wrong(rig& on, row_format format) const {
    ints remap(pruned_id + 1, 0);
    std::iota(remap.begin(), remap.begin() + rows, 0);
    remap.back() = -1;
    const mutable_table_view table(reinterpret_cast<std::byte*>(on.put(as<Weight>(values_)).data()),
                                   rows, width_, {format});
    const trainer model =
        make_trainer(on.exec,
                     {trained_table(table.with_remap(remap_by_array(on.put(remap)))),
                      on.table(2, sum_width, floats(2 * sum_width))},
                     {{0, pooling::max, weighting::scale, padding}, {1}})
            .value();
    const bags input{on.put(indices_), on.put(offsets_),
                     weighted_ ? on.put(weights_) : std::span<float>()};
    const grouping grouped =
        group_pooled(on.exec, model, input,
                     view(on.put(as<Gradient>(gradient_)).data(), samples, width_ + sum_width),
                     on.options(model, {std::ssize(indices_), 2 * samples}))
            .value();
    const floats wanted = expected();
    const auto sums = on.put(floats(wanted.size()));
    require_ok(on.settle(accumulate(on.exec, grouped, dense_gradient{sums},
                                    {.max_gradient = limit_, .check_finite = false})));
    const auto wrong = std::ranges::mismatch(wanted, sums, [](float a, float b) {
                         return a == b || (std::isnan(a) && std::isnan(b));
                       }).in1;
    return wrong == wanted.end() ? -1 : wrong - wanted.begin();
  }

 private:
  [[nodiscard]] bool narrow() const { return width_ < 200; }

  template <class T>
  static std::vector<T> as(const floats& values) {
    std::vector<T> converted(values.size());
    std::ranges::transform(values, converted.begin(), [](float value) { return T(value); });
    return converted;
  }

  void add_bag(const ints& bag) {
    indices_.insert(indices_.end(), bag.begin(), bag.end());
    offsets_.push_back(static_cast<std::int32_t>(indices_.size()));
  }

  /// The first position with a NaN, or else the first with the greatest value; -1 if there is none.
  [[nodiscard]] std::int32_t winner(std::int64_t bag, std::int64_t column) const {
    std::int32_t found = -1;
    float best = 0;
    for (std::int32_t i = offsets_.data()[bag]; i < offsets_.data()[bag + 1] && !std::isnan(best);
         ++i) {
      if (const std::int32_t row = indices_.data()[i]; row < rows) {
        const float value = weights_.data()[i] * values_.data()[row * width_ + column];
        if (found < 0 || std::isnan(value) || value > best) {
          found = i;
          best = value;
        }
      }
    }
    return found;
  }

  [[nodiscard]] floats expected() const {
    floats sums(static_cast<std::size_t>(rows * width_ + 2 * sum_width));
    const auto term = [&](std::int32_t position, std::int64_t sample, std::int64_t column) {
      const float value = gradient_.data()[sample * (width_ + sum_width) + column];
      return weights_.data()[position] * (limit_ > 0 ? std::clamp(value, -limit_, limit_) : value);
    };
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      for (std::int64_t column = 0; column < width_; ++column) {
        if (const std::int32_t i = winner(sample, column); i >= 0) {
          sums.data()[indices_.data()[i] * width_ + column] += term(i, sample, column);
        }
      }
      for (std::int32_t i = offsets_.data()[samples + sample];
           i < offsets_.data()[samples + sample + 1]; ++i) {
        for (std::int64_t column = 0; column < sum_width; ++column) {
          sums.data()[rows * width_ + indices_.data()[i] * sum_width + column] +=
              term(i, sample, width_ + column);
        }
      }
    }
    return sums;
  }

  std::int64_t width_;
  dice dice_;
  floats values_;
  ints indices_;
  ints offsets_{0};
  bool weighted_;
  floats weights_;
  float limit_;
  floats gradient_;
};

TEST_CASE("a max's gradient reaches the first NaN or greatest value of each column, at any width") {
  ON_EACH_RIG(on);
  // Around each size of vector, a word of winners, the widest narrow row, and a panel.
  std::uint64_t seed = 0;
  for (const std::int64_t width :
       {1, 2, 3, 4, 7, 8, 13, 16, 17, 31, 32, 33, 54, 64, 95, 513, 1024, 1055, 2081}) {
    CAPTURE(width);
    CHECK(max_case(width, ++seed).first_wrong<float, float16>(on, row_format::fp32) == -1);
    CHECK(max_case(width, ++seed).first_wrong<float16, bfloat16>(on, row_format::fp16) == -1);
    CHECK(max_case(width, ++seed).first_wrong<bfloat16, float>(on, row_format::bf16) == -1);
    on.release();
  }
}

TEST_CASE("a max over a frozen table gives each weight the gradient of the columns that it won") {
  ON_EACH_RIG(on);
  for (const row_format format : {row_format::fp32, row_format::bf16, row_format::int4}) {
    CAPTURE(format);
    const table_view rows = on.table(2, 4, {0, 15, 3, 5, 15, 0, 3, 2}, {}, format).weights();
    const trainer model =
        make_trainer(on.exec, {trained_table::frozen(rows)}, {{0, pooling::max}}).value();
    const bags input{on.put(ints{0, 1}), on.put(ints{0, 2}), on.put(floats{1, 1})};
    const grouping grouped = group_pooled(on.exec, model, input, on.matrix(1, 4, {1, 2, 4, 8}),
                                          on.options(model, {2, 1}))
                                 .value();
    const auto of_weights = on.put(floats(2));
    require_ok(on.settle(weight_gradient(on.exec, grouped, of_weights)));
    CHECK(copy_of(of_weights) == floats{30 + 12 + 40, 15});
  }
}

}  // namespace
}  // namespace rowpool::test
