// The lean kernels must give the bits and the faults of the general ones, however work is divided.

#include <cstring>

#include "tests/cuda/choices.hpp"
#include "tests/cuda/fixture.hpp"

namespace rowpool::test {
namespace {

struct lean_outcome {
  std::vector<std::uint8_t> bytes;
  longs counts;
  std::string fault;

  bool operator==(const lean_outcome&) const = default;
};

/// Three features with bags of every kind. A `spoiled` one has pruned and bad ids too.
struct lean_request {
  static constexpr std::int64_t batch = 75;

  ints indices;
  ints offsets{0};
  floats weights;

  lean_request(dice& random, bool spoiled) {
    for (std::int64_t bag = 0; bag < 3 * batch; ++bag) {
      const std::int64_t usual = bag < batch ? 1 : random.between(0, bag < 2 * batch ? 2 : 24);
      const std::int64_t length = bag == 160 ? 256 : bag == 170 ? 300 : usual;
      for (std::int64_t i = 0; i < length; ++i) {
        const bool odd = spoiled && random.between(0, 99) == 0;
        indices.push_back(
            static_cast<std::int32_t>(odd ? 9 * random.between(0, 2) - 1 : random.between(0, 8)));
      }
      offsets.push_back(static_cast<std::int32_t>(indices.size()));
    }
    indices[500] = spoiled ? 17 : indices[500];
    weights = random.reals(std::ssize(indices));
  }
};

/// Runs `call(plan, memory, options)` into `bytes` of memory.
template <class Call>
lean_outcome look_up_with(gpu& on, const launch_choices& choices,
                          const std::vector<table_view>& tables,
                          const std::vector<feature>& features, std::int64_t bytes,
                          const Call& call) {
  const chosen_launches chosen(choices);
  const plan run = make_plan(on.exec, tables, features).value();
  const auto out = on.put(std::vector<std::uint8_t>(static_cast<std::size_t>(bytes), 0xAB));
  const auto counts = on.put(longs(features.size(), 7));
  require_ok(call(run, out.data(), lookup_options{bounds_policy::skip, on.record.data(), counts}));
  return {on.read(out), on.read(counts), on.record.read(on.stream)[0].message()};
}

TEST_CASE("lean lookups give the bits and faults of general ones") {
  dice random(4);
  int turn = 0;
  for (const row_layout& layout : all_layouts()) {
    for (const std::int64_t wanted : {16, 48, 144, 528}) {
      const std::int64_t width = width_for(layout, wanted);
      if (wanted > 16 && width == width_for(layout, wanted / 3)) {
        continue;
      }
      gpu on;
      const bool spoiled = ++turn % 3 != 0;
      const bool weighted = turn % 5 < 2;
      CAPTURE(to_string(layout.format), layout.scales, layout.scale_type, width, spoiled, weighted);
      const table stored = encoded(random.reals(9 * width), width, layout);
      const std::vector tables{on.put(stored.view())};
      const std::vector<feature> features{
          {0},
          {0, pooling::mean},
          {.table = 0, .padding_index = spoiled ? std::optional(3) : std::nullopt}};
      lean_request given(random, spoiled);
      const bags input{on.put(given.indices), on.put(given.offsets),
                       on.put(weighted ? given.weights : floats())};
      given.offsets[100] = spoiled ? -5 : given.offsets[100];
      const bags clamped{input.indices, on.put(given.offsets), input.weights};

      const auto check_as = [&]<class T>(T /*type*/) {
        const auto pool = [&](const plan& run, std::uint8_t* out, const lookup_options& options) {
          return pooled_lookup(on.exec, run, clamped,
                               view(reinterpret_cast<T*>(out), lean_request::batch, 3 * width),
                               options);
        };
        const auto list = [&](const plan& run, std::uint8_t* out, const lookup_options& options) {
          return sequence_lookup(on.exec, run, input,
                                 view(reinterpret_cast<T*>(out), input.indices.size(), width),
                                 options);
        };
        const auto same_bits = [&](std::int64_t rows, const auto& call) {
          const auto with = [&](const launch_choices& choices) {
            return look_up_with(on, choices, tables, features,
                                rows * width * std::int64_t{sizeof(T)}, call);
          };
          const lean_outcome general = with({.uses_lean = 0});
          return general.fault.empty() != spoiled &&
                 with(turn % 2 == 0 ? long_runs : launch_choices{}) == general;
        };
        CHECK(same_bits(3 * lean_request::batch, pool));
        CHECK(same_bits(input.indices.size(), list));
      };
      turn % 7 < 3 ? check_as(float{}) : turn % 7 < 5 ? check_as(float16{}) : check_as(bfloat16{});
    }
  }
}

TEST_CASE("a grid of several layers and panels pools every bag") {
  constexpr std::int64_t batch = 4203;
  constexpr std::int64_t width = 132;
  dice random(6);
  const floats rows = random.reals(3 * width);
  ints offsets{0};
  ints indices;
  floats expected;
  while (std::ssize(indices) < batch) {
    const std::int32_t id = indices.emplace_back(random.between(0, 2));
    offsets.push_back(offsets.back() + 1);
    expected.insert(expected.end(), rows.begin() + id * width, rows.begin() + (id + 1) * width);
  }
  gpu on;
  const chosen_launches a_warp_for_each({.run_work = 1});
  const plan run = make_plan(on.exec, {on.put(view(rows.data(), 3, width))}).value();
  const auto out = on.put(floats(expected.size()));
  require_ok(pooled_lookup(on.exec, run, bags{on.put(indices), on.put(offsets)},
                           view(out.data(), batch, width), {.first_fault = on.record.data()}));
  CHECK((on.read(out) == expected));
}

TEST_CASE("every 8-bit float decodes alike in lean and general kernels") {
  gpu on;
  std::vector<std::byte> codes(256);
  std::ranges::generate(codes, [next = 0]() mutable { return static_cast<std::byte>(next++); });
  const std::vector tables{
      on.put(table_view(codes.data(), 1, 256, {GENERATE(row_format::fp8, row_format::fp8_e4m3)}))};
  const bags input{on.put(ints{0, 0, 0}), on.put(ints{0, 3}),
                   on.put(GENERATE(0, 1) == 0 ? floats() : floats{2, 0.5F, 1})};
  const auto with = [&](const launch_choices& choices) {
    const lean_outcome found =
        look_up_with(on, choices, tables, {{0}}, 1024,
                     [&](const plan& run, std::uint8_t* out, const lookup_options& options) {
                       return pooled_lookup(on.exec, run, input,
                                            view(reinterpret_cast<float*>(out), 1, 256), options);
                     });
    floats values(256);
    std::memcpy(values.data(), found.bytes.data(), found.bytes.size());
    std::ranges::replace_if(
        values, [](float value) { return detail::is_nan(value); }, 12345.0F);
    return values;
  };
  CHECK(with({}) == with({.uses_lean = 0}));
}

TEST_CASE("every bag of many uneven features is pooled once, even where their boundaries fall") {
  const std::int64_t features = GENERATE(2, 31, 32, 1000);
  const bool falls = GENERATE(false, true);
  CAPTURE(features, falls);
  constexpr std::int64_t batch = 9;
  dice random(5);
  ints offsets{0};
  for (std::int64_t bag = 0; bag < features * batch; ++bag) {
    offsets.push_back(offsets.back() + (bag / batch % 29 == 1
                                            ? 40
                                            : static_cast<std::int32_t>(random.between(0, 1))));
  }
  // Every bag that has an index has a bad one, which is counted.
  ints indices(static_cast<std::size_t>(offsets.back()), 0);
  for (const std::int32_t start : offsets) {
    indices.data()[std::min(start, offsets.back() - 1)] = 1;
  }
  for (std::int64_t f = 1; falls && f < features; f += 37) {
    offsets.data()[f * batch] = f % 2 == 1 ? offsets.back() : 0;
  }
  const floats row{1, 2, 3, 4};
  const std::vector<feature> all(static_cast<std::size_t>(features), {0});
  floats expected(static_cast<std::size_t>(4 * features * batch));
  longs expected_counts(all.size());
  const portable::executor host;
  require_ok(pooled_lookup(host, make_plan(host, {view(row.data(), 1, 4)}, all).value(),
                           bags{indices, offsets}, view(expected.data(), batch, 4 * features),
                           {bounds_policy::skip, nullptr, expected_counts}));
  gpu on;
  const bags input{on.put(indices), on.put(offsets)};
  const lean_outcome found = look_up_with(
      on, {}, {on.put(view(row.data(), 1, 4))}, all, 4 * std::ssize(expected),
      [&](const plan& run, std::uint8_t* out, const lookup_options& options) {
        return pooled_lookup(on.exec, run, input,
                             view(reinterpret_cast<float*>(out), batch, 4 * features), options);
      });
  CHECK(std::memcmp(found.bytes.data(), expected.data(), found.bytes.size()) == 0);
  CHECK(found.counts == expected_counts);
}

}  // namespace
}  // namespace rowpool::test
