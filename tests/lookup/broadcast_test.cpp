#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include <rowpool/lookup/vbe.hpp>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

/// A random model, with one request that broadcasts some features and one that repeats their bags.
class broadcast_twins {
 public:
  explicit broadcast_twins(std::uint64_t seed)
      : random_(seed), batch_(random_.pick({0, 1, 2, 3, 7, 40})) {
    std::int64_t column = 0;
    for (std::int64_t count = random_.between(1, 5); count > 0; --count) {
      const std::int64_t width =
          random_.one_in(10) ? 1030 : random_.pick({1, 3, 8, 16, 37, 64, 130});
      const mutable_table_view stored =
          storage_.emplace_back(rows, width, random_.pick(any_width_layouts())).view();
      require_ok(quantize_into(default_executor(),
                               view(random_.reals(rows * width).data(), rows, width), stored));
      tables_.emplace_back(stored);
      feature made{static_cast<int>(features_.size()),
                   random_.pick({pooling::sum, pooling::mean, pooling::max})};
      if (made.pooling == pooling::mean && random_.one_in(2)) {
        made.weighting = weighting::normalize;
      }
      made.padding_index = random_.one_in(3) ? std::optional(2) : std::nullopt;
      column += random_.pick({0, 0, 0, 1, 4});
      made.column = std::exchange(column, column + width);
      features_.push_back(made);
      add_bags(!random_.one_in(3));
    }
    if (random_.one_in(3)) {
      std::ranges::reverse(features_);
    }
  }

  template <class T>
  void require_same_bytes(const back_end& exec) {
    const plan run = make_plan(exec, tables_, features_).value();
    const std::int64_t columns = sizeof(T) == 1 ? run.int8_width() : run.width();
    const std::int64_t stride = columns + random_.pick({0, 0, 1, 4});
    const bool upwards = batch_ > 0 && random_.one_in(4);
    const auto bytes_from = [&](const request& input) {
      // One sample more, which must stay as it is.
      std::vector out(static_cast<std::size_t>((batch_ + 1) * stride) * sizeof(T), std::byte{0xA5});
      T* first = reinterpret_cast<T*>(out.data()) + (upwards ? (batch_ - 1) * stride : 0);
      require_ok(pooled_lookup(exec, run, input,
                               view(first, batch_, columns, upwards ? -stride : stride)));
      return out;
    };
    REQUIRE((bytes_from(declared_) == bytes_from(repeated_)));
  }

 private:
  static constexpr std::int64_t rows = 9;

  void add_bags(bool broadcast) {
    const bool is_long = broadcast && batch_ < 4 && random_.one_in(3);
    const std::int64_t length = is_long ? random_.pick({257, 2500}) : random_.between(0, 20);
    const bool weighted = random_.one_in(2);
    longs& ids = longs_.emplace_back();
    floats& weights = floats_.emplace_back();
    for (std::int64_t i = 0; i < length * (batch_ + 1); ++i) {
      const bool repeats = broadcast && i >= length;
      ids.push_back(repeats ? ids.data()[i - length] : random_.between(pruned, rows - 1));
      if (weighted) {
        weights.push_back(repeats ? weights.data()[i - length] : 1.5F + random_.real());
      }
    }
    feature_bags own{.indices = ids, .length = length, .weights = weights};
    repeated_.push_back(own);
    own.broadcast = broadcast;
    if (broadcast && !random_.one_in(3)) {
      own.length.reset();
      if (random_.one_in(2)) {
        own.lengths = longs_.emplace_back(1, length);
      } else {
        own.offsets = longs_.emplace_back(longs{batch_ * length, (batch_ + 1) * length});
      }
    }
    declared_.push_back(own);
  }

  dice random_;
  std::int64_t batch_;
  std::deque<tight_table> storage_;
  std::deque<longs> longs_;
  std::deque<floats> floats_;
  std::vector<table_view> tables_;
  std::vector<feature> features_;
  std::vector<feature_bags> declared_;
  std::vector<feature_bags> repeated_;
};

TEST_CASE("a broadcast bag gives each sample the bytes that the repeated bag does") {
  ON_EACH_BACK_END(exec);
  for (std::uint64_t seed = 0; seed < seeds_of(60); ++seed) {
    CAPTURE(seed);
    broadcast_twins model(seed);
    model.require_same_bytes<float>(exec);
    model.require_same_bytes<float16>(exec);
    model.require_same_bytes<bfloat16>(exec);
    model.require_same_bytes<std::uint8_t>(exec);
  }
}

TEST_CASE("hundreds of broadcast features lie between others") {
  ON_EACH_BACK_END(exec);
  constexpr std::size_t count = 600;
  constexpr std::size_t batch = 3;
  const ints ids{0, 1, 2, 3, 4, 0, 1};
  std::vector<feature_bags> input;
  input.reserve(count);
  for (std::size_t f = 0; f < count; ++f) {
    input.push_back(
        {.indices = std::span(ids).subspan(f % 5, batch), .length = 1, .broadcast = f % 3 != 1});
  }
  floats expected;
  for (std::size_t sample = 0; sample < batch; ++sample) {
    for (std::size_t f = 0; f < count; ++f) {
      const auto first = static_cast<float>(10 * ids[f % 5 + (input[f].broadcast ? 0 : sample)]);
      expected.insert(expected.end(), {first, first + 1, first + 2, first + 3});
    }
  }
  const plan run = make_plan(exec, {tens()}, std::vector<feature>(count)).value();
  CHECK(pooled(exec, run, input, batch) == expected);
}

TEST_CASE("a broadcast bag is counted once, and so are its faults") {
  ON_EACH_BACK_END(exec);
  const plan run = make_plan(exec, {tens()}, {{}, {}}).value();
  const ints items{0, 1, 2};
  const ints user{1, 7, pruned, 3};
  ints offsets{0, 4};
  const std::array input{feature_bags{.indices = items, .length = 1},
                         feature_bags{.indices = user, .offsets = offsets, .broadcast = true}};
  floats out(24);
  check_error(pooled_lookup(exec, run, input, view(out.data(), 3, 8)), errc::index_out_of_range,
              {"feature 1, bag 0, position 1: index 7"});

  fault_record first;
  longs faults(2);
  std::vector<feature_counters> counters(2);
  const lookup_options options{bounds_policy::skip, &first, faults, {}, counters};
  const floats skipped = pooled(exec, run, input, 3, options);
  CHECK(floats(skipped.end() - 8, skipped.end()) == floats{20, 21, 22, 23, 40, 42, 44, 46});
  CHECK(first.kind == fault_kind::bad_index);
  CHECK(faults == longs{0, 1});
  CHECK(counters == std::vector<feature_counters>{{3, 3}, {1, 4, 1, 1}});

  // With no sample to write it to, the bag is not read.
  CHECK(pooled(exec, run, input, 0, options).empty());
  CHECK(first.kind == fault_kind::none);
  CHECK(faults == longs{0, 0});
  CHECK(counters[1] == feature_counters{1, 4, 1, 1});

  offsets[0] = 3;
  offsets[1] = 9;
  check_error(pooled_lookup(exec, run, input, view(out.data(), 3, 8)), errc::bad_offsets,
              {"feature 1, bag 0"});
  CHECK(pooled(exec, run, input, 3, options).back() == 33);
  CHECK(faults == longs{0, 1});
}

TEST_CASE("a broadcast result that INT8 cannot hold fails the lookup") {
  ON_EACH_BACK_END(exec);
  const ints ids{1};
  const floats weights{infinity};
  const std::array input{
      feature_bags{.indices = ids, .length = 1, .weights = weights, .broadcast = true}};
  std::vector<std::uint8_t> out(36);
  check_error(
      pooled_lookup(exec, make_plan(exec, {tens()}).value(), input, view(out.data(), 3, 12)),
      errc::not_representable, {"feature 0, bag 0"});
}

TEST_CASE("one bag needs the declaration, and the declaration needs one bag and a fixed batch") {
  ON_EACH_BACK_END(exec);
  const plan run = make_plan(exec, {tens()}, {{}, {}}).value();
  const ints ids{0, 1, 2};
  const ints one_bag{0, 3};
  const ints three_bags{0, 1, 2, 3};
  floats out(24, -1);
  const auto with = [&](const feature_bags& second) {
    return std::array{feature_bags{.indices = ids, .length = 1}, second};
  };
  const auto pool = [&](const feature_bags& second) {
    return pooled_lookup(exec, run, with(second), view(out.data(), 3, 8));
  };
  check_invalid(pool({.indices = ids, .offsets = one_bag}),
                {"feature 1", "offsets has 2 entries; expected 4"});
  check_invalid(pool({.indices = ids, .offsets = three_bags, .broadcast = true}),
                {"broadcast feature 1", "offsets has 4 entries; expected 2"});
  check_invalid(pool({.indices = ids, .lengths = ids, .broadcast = true}),
                {"broadcast feature 1", "lengths has 3 entries; expected 1"});
  check_invalid(pool({.indices = ids, .broadcast = true}), {"broadcast feature 1", "exactly one"});
  check_error(pool({.indices = ids, .length = 4, .broadcast = true}), errc::bad_offsets,
              {"broadcast feature 1", "length 4"});

  const auto input = with({.indices = ids, .offsets = one_bag, .broadcast = true});
  check_invalid(sequence_lookup(exec, run, input, view(out.data(), 6, 4)),
                {"feature 1 is broadcast", "sequence lookup"});
  const longs sizes{3, 3};
  longs storage(static_cast<std::size_t>(vbe_storage_size(2, 1)));
  const vbe_part part =
      make_vbe_layout({{run.feature_widths(), view(sizes.data(), 2, 1)}}, storage).value().part();
  check_invalid(pooled_lookup(exec, run, input, part, view(out.data(), 24)),
                {"feature 1 is broadcast", "variable batch"});
  CHECK(out == floats(24, -1));
}

}  // namespace
}  // namespace rowpool::test
