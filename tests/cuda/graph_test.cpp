#include <array>

#include "tests/cuda/fixture.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("a graph replays with new indices and offsets, and reports each replay's own faults") {
  gpu on;
  const plan run = make_plan(on.exec, {on.put(tens())}).value();
  const auto indices = on.put(ints(3000, 1));
  const auto offsets = on.put(ints{0, 1, 2});
  const auto out = on.put(floats(8));
  const lookup_options options = on.options(run, {3000});
  const graph lookup(on.stream, [&] {
    return pooled_lookup(on.exec, run, bags{indices, offsets}, view(out.data(), 2, 4), options);
  });
  CHECK(on.read(out) == floats(8, 0));

  on.write(indices, {3, 5});
  lookup.replay();
  check_error(on.outcome(), errc::index_out_of_range, {"bag 1, position 1: index 5"});
  for (int round = 0; round < 2; ++round) {
    on.write(indices, {4, 2});
    on.write(offsets, {0, 2, 3000});
    lookup.replay();
    require_ok(on.outcome());
    CHECK(on.read(out) == floats{60, 62, 64, 66, 29980, 32978, 35976, 38974});
  }
}

TEST_CASE("a graph replays a sequence lookup with new lengths") {
  gpu on;
  const plan run = make_plan(on.exec, {on.put(tens())}).value();
  const auto lengths = on.put(ints{0, 0});
  const std::array input{feature_bags{.indices = on.put(longs{4, 1, 2}), .lengths = lengths}};
  const auto out = on.put(floats(12, -1));
  const lookup_options options = on.options(run, {3, 2});
  const graph lookup(on.stream, [&] {
    return sequence_lookup(on.exec, run, input, view(out.data(), 3, 4), options);
  });
  on.write(lengths, {1, 1});
  lookup.replay();
  CHECK(on.read(out) == floats{40, 41, 42, 43, 10, 11, 12, 13, -1, -1, -1, -1});
}

TEST_CASE("a graph replays a broadcast with a new bag, for one more launch") {
  gpu on;
  const plan run = make_plan(on.exec, {on.put(tens())}, {{}, {}}).value();
  const auto ids = on.put(ints{4, 1, 2});
  const auto lengths = on.put(ints{0});
  const auto out = on.put(floats(16, -1));
  const lookup_options options = on.options(run, {6, 3});
  const auto capture = [&](const feature_bags& user) {
    const std::array input{user, feature_bags{.indices = ids, .length = 1}};
    return graph(on.stream, [&] {
      return pooled_lookup(on.exec, run, input, view(out.data(), 2, 8), options);
    });
  };
  CHECK(capture({.indices = ids, .length = 1}).launches() == 2);
  const graph lookup = capture({.indices = ids, .lengths = lengths, .broadcast = true});
  CHECK(lookup.launches() == 3);
  on.write(lengths, {2});
  lookup.replay();
  require_ok(on.outcome());
  CHECK(on.read(out) == floats{50, 52, 54, 56, 40, 41, 42, 43, 50, 52, 54, 56, 10, 11, 12, 13});
}

TEST_CASE("a graph takes new VBE sizes, and refuses those that its buffers cannot hold") {
  const int form = GENERATE(0, 1, 2);
  CAPTURE(form);
  gpu on;
  const plan run =
      make_plan(on.exec, {on.put(view(floats{1, 2, 3}.data(), 3, 1))}, {{}, {}}).value();
  const auto storage =
      on.put(longs(static_cast<std::size_t>(vbe_storage_size(2, 2))), cudart::memory::pinned);
  const auto resize = [&](const longs& sizes) {
    on.stream.wait();
    return make_vbe_layout({{run.feature_widths(), view(sizes.data(), 2, 2)}}, storage)
        .value()
        .part();
  };
  const vbe_part part = resize({0, 0, 0, 0});
  const auto indices = on.put(ints{0, 1, 2, 0, 1, 2});
  const bags joined{indices, on.put(ints{0, 1, 2, 3, 4, 5, 6})};
  const feature_bags own =
      form == 1 ? feature_bags{.indices = indices.first(3), .lengths = on.put(ints(3, 1))}
                : feature_bags{.indices = indices.first(3), .length = 1};
  const std::array each{own, own};
  const auto out = on.put(floats(6, -1));
  const lookup_options options = on.options(run, {6, 6, 2});
  const graph lookup(on.stream, [&] {
    return pooled_lookup(on.exec, run, form == 0 ? request(joined) : request(each), part,
                         view(out.data(), 5), options);
  });

  resize({1, 2, 1, 1});
  lookup.replay();
  require_ok(on.outcome());
  CHECK(on.read(out) == floats{1, 1, 2, 3, 2, -1});

  resize({1, 2, 1, 2});
  lookup.replay();
  check_invalid(on.outcome(), {"feature 1", "needs 6 elements", "out has 5"});
  CHECK(on.read(out).back() == -1);

  resize({7, 0, 0, 0});
  lookup.replay();
  check_invalid(on.outcome(), {"feature 0", "VBE layout needs"});

  resize({4, 0, 0, 0});
  lookup.replay();
  if (form == 0) {
    require_ok(on.outcome());
  } else {
    check_invalid(on.outcome(), {"needs 4 offsets, lengths or indices", "has 3"});
  }
}

TEST_CASE("any mix of formats and widths takes one launch, and no request more than four") {
  gpu on;
  dice random(1);
  std::vector<table_view> tables;
  for (const row_layout& layout : all_layouts()) {
    const std::int64_t width = width_for(layout, random.pick({1, 12, 64, 128, 300, 1100}));
    const table stored = encoded(random.reals(width), width, layout);
    tables.push_back(on.put(stored.view()));
  }
  constexpr std::int64_t count = 1000;
  std::vector<feature> features(count);
  for (std::size_t f = 0; f < features.size(); ++f) {
    features[f] = {static_cast<int>(f % tables.size()), static_cast<pooling>(f % 3)};
  }
  const plan run = make_plan(on.exec, tables, features).value();
  const bags joined{on.put(ints(2000, 0)), on.put(ints(count + 1, 0))};
  const auto out =
      view(on.put(floats(static_cast<std::size_t>(run.width()))).data(), 1, run.width());
  const lookup_options options = on.options(run, {2000, count});
  const auto launches = [&](const request& input, const lookup_options& given) {
    return graph(on.stream, [&] { return pooled_lookup(on.exec, run, input, out, given); })
        .launches();
  };
  CHECK(launches(joined, {.first_fault = options.first_fault}) == 1);
  CHECK(launches(joined, options) == 2);
  const std::vector each(count,
                         feature_bags{.indices = joined.indices, .lengths = on.put(ints{1})});
  // Before Volta, a launch has room for far fewer features.
  CHECK(launches(each, options) <= (cuda::current_device().value().architecture >= 70 ? 4 : 19));
}

TEST_CASE("a plan that ends during a capture does not break it") {
  gpu on;
  plan retired = make_plan(on.exec, {on.put(tens())}).value();
  const graph nothing(on.stream, [&] {
    retired = plan();
    return status{};
  });
  CHECK(nothing.launches() == 0);
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("quantizing can be captured if it has a fault record, and says so if it has none") {
  gpu on;
  const auto values = on.put(floats{0, 0});
  table encoded = table::zeros(on.exec, 1, 2, {row_format::int4}).value();
  const auto out = on.put(floats(2));
  const graph round_trip(on.stream, [&] {
    check_invalid(quantize_into(on.exec, view(values.data(), 1, 2), encoded.mutable_view()),
                  {"without first_fault", "captured"});
    check_invalid(make_plan(on.exec, {encoded.view()}).status(), {"making a plan", "captured"});
    ROWPOOL_TRY(quantize_into(on.exec, view(values.data(), 1, 2), encoded.mutable_view(),
                              {on.record.data()}));
    return dequantize(on.exec, encoded.view(), view(out.data(), 1, 2));
  });
  on.write(values, {1, 16});
  round_trip.replay();
  require_ok(on.outcome());
  on.write(values, {2, nan});
  round_trip.replay();
  check_error(on.outcome(), errc::not_representable, {"row 0"});
  CHECK(on.read(out) == floats{1, 16});
}

}  // namespace
}  // namespace rowpool::test
