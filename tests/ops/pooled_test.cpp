#include "tests/ops/rig.hpp"

namespace rowpool::test {
namespace {

using namespace ops;

floats values_in(const tensor_view<float, 2>& matrix) {
  floats values;
  for (std::int64_t i = 0; i < matrix.size(); ++i) {
    values.push_back(matrix(i / matrix.shape[1], i % matrix.shape[1]));
  }
  return values;
}

/// Whole numbers, perhaps with gaps between the rows.
tensor_view<float, 2> draw_matrix(ops_rig& on, dice& random, std::int64_t rows,
                                  std::int64_t columns) {
  const std::int64_t stride = columns + random.pick({0, 1, 4});
  return view(on.put(as<float>(draw(random, rows * stride, -9, 9))).data(), rows, columns, stride);
}

TEST_CASE("regrouping repeats and omits keys, and its backward sums them") {
  ON_EACH_OPS_RIG(on);
  dice random(11);
  // More keys, and more repeats of one, than a launch takes.
  constexpr std::int64_t keys = 150;
  const std::int64_t unit = GENERATE(1, 4);
  const std::int64_t rows = GENERATE(0, 1, 37);
  longs widths = draw(random, keys, 0, 5);
  widths[7] = 70;
  std::vector<std::vector<keyed_block>> blocks(2);
  std::vector<std::pair<std::size_t, std::int64_t>> sources;
  std::array<std::int64_t, 2> columns{};
  for (std::size_t k = 0; k < keys; ++k) {
    blocks[k % 2].push_back({std::to_string(k), widths[k] *= unit});
    sources.emplace_back(k % 2, std::exchange(columns[k % 2], columns[k % 2] + widths[k]));
  }
  const std::array<longs, 3> chosen = {draw(random, 140, 0, keys - 1), longs(), longs(131, 9)};
  std::vector<std::vector<std::string>> groups(3);
  for (std::size_t g = 0; g < 3; ++g) {
    std::ranges::transform(chosen[g], std::back_inserter(groups[g]),
                           [](std::int64_t k) { return std::to_string(k); });
  }
  const regrouping plan = make_regrouping(blocks, groups).value();
  const std::array ins = {draw_matrix(on, random, rows, columns[0]),
                          draw_matrix(on, random, rows, columns[1])};
  const std::array sums = {draw_matrix(on, random, rows, columns[0]),
                           draw_matrix(on, random, rows, columns[1])};
  std::vector<tensor_view<float, 2>> outs;
  for (const std::int64_t width : plan.output_widths()) {
    outs.push_back(draw_matrix(on, random, rows, width));
  }
  on.ok(regroup(on.exec, plan, std::array<any_view, 2>{ins[0], ins[1]},
                std::vector<any_mutable_view>(outs.begin(), outs.end())));
  on.ok(regroup_backward(on.exec, plan, std::vector<any_view>(outs.begin(), outs.end()),
                         std::array<any_mutable_view, 2>{sums[0], sums[1]}));
  for (std::size_t g = 0; g < 3; ++g) {
    std::int64_t column = 0;
    for (const std::int64_t k : chosen[g]) {
      const auto [input, first] = sources[static_cast<std::size_t>(k)];
      CHECK(values_in(outs[g].slice(1, column, at(widths, k))) ==
            values_in(ins[input].slice(1, first, at(widths, k))));
      column += at(widths, k);
    }
  }
  for (std::int64_t k = 0; k < keys; ++k) {
    const auto [input, first] = sources[static_cast<std::size_t>(k)];
    const auto copies =
        static_cast<float>(std::ranges::count(chosen[0], k) + std::ranges::count(chosen[2], k));
    floats expected = values_in(ins[input].slice(1, first, at(widths, k)));
    std::ranges::transform(expected, expected.begin(), [&](float each) { return each * copies; });
    CHECK(values_in(sums[input].slice(1, first, at(widths, k))) == expected);
  }
}

TEST_CASE(
    "a permutation of columns may go to other columns of its own matrix, but not onto its input") {
  ON_EACH_OPS_RIG(on);
  const regrouping plan = make_permutation(ints{1, 2}, ints{1, 0}).value();
  const auto both = on.matrix(2, 6, {1, 2, 3, 0, 0, 0, 4, 5, 6, 0, 0, 0});
  on.ok(permute_pooled_embs(on.exec, plan, both.slice(1, 0, 3), both.slice(1, 3, 3)));
  CHECK(copy_of(both) == floats{1, 2, 3, 2, 3, 1, 4, 5, 6, 5, 6, 4});
  const auto back = on.matrix(2, 3);
  on.ok(permute_pooled_embs_backward(on.exec, plan, both.slice(1, 3, 3), back));
  CHECK(copy_of(back) == floats{1, 2, 3, 4, 5, 6});

  on.refuses(permute_pooled_embs(on.exec, plan, both.slice(1, 0, 3), both.slice(1, 2, 3)),
             {"overlaps"});
  on.refuses(permute_pooled_embs(on.exec, plan, back, back), {"overlaps"});
  on.refuses(permute_pooled_embs(on.exec, plan, back, both),
             {"outputs[0] is 2 x 6", "expected 2 x 3"});
  on.refuses(permute_pooled_embs(on.exec, plan, back, view(on.put(ints(6)).data(), 2, 3)),
             {"outputs[0]", "int32", "same type"});
  check_error(make_permutation(ints{1}, ints{1}).status(), errc::index_out_of_range,
              {"permute[0] is 1"});
  check_invalid(make_regrouping({{{"a", 1}}, {{"a", 2}}}, {}).status(), {"'a'", "twice"});
  check_invalid(make_regrouping({{{"a", 1}}}, {{"b"}}).status(), {"'b'", "no input"});
  check_invalid(make_regrouping({{{"a", -1}}}, {}).status(), {"width -1"});
}

TEST_CASE("a variable batch is expanded, and its gradient collapsed") {
  ON_EACH_OPS_RIG(on);
  dice random(12);
  const longs widths = {3, 70, 8};
  const longs sizes = {2, 5, 0, 1, 4, 9};
  const vbe_part part =
      make_vbe_layout({{widths, view(sizes.data(), 3, 2)}},
                      on.put(longs(static_cast<std::size_t>(vbe_storage_size(3, 2)))))
          .value()
          .part();
  for (const std::int64_t batch : longs{0, 6, many / 20}) {
    const longs pooled = draw(random, part.output_size(), -9, 9);
    const auto gradient = draw_matrix(on, random, batch, 81);
    longs indices;
    floats expected(static_cast<std::size_t>(batch * 81));
    longs sums(pooled.size());
    std::fill_n(sums.begin(), part.output_offset(1, 0), -77);
    for (std::int64_t f = 0, column = 0; f < 3; column += at(widths, f++)) {
      for (std::int64_t sample = 0; sample < batch; ++sample) {
        const std::int64_t first =
            part.output_offset(1, f) +
            indices.emplace_back(random.between(0, part.bags(f, 1) - 1)) * at(widths, f);
        for (std::int64_t c = 0; c < at(widths, f); ++c) {
          expected.data()[sample * 81 + column + c] = static_cast<float>(at(pooled, first + c));
          at(sums, first + c) += static_cast<std::int64_t>(gradient(sample, column + c));
        }
      }
    }
    const vbe_expansion how{part, 1, on.put(indices)};
    const auto out = draw_matrix(on, random, batch, 81);
    on.ok(expand_vbe_output(on.exec, how, on.put(as<float>(pooled)), out, on.room(3)));
    CHECK(values_in(out) == expected);
    const auto of_pooled = on.blank<float>(part.output_size());
    on.ok(expand_vbe_output_backward(on.exec, how, gradient, of_pooled, on.room(3 * batch + 3)));
    CHECK(whole(of_pooled) == sums);
  }
  const auto pooled = on.blank<float>(part.output_size());
  const auto out = on.matrix(1, 81);
  const auto zeros = on.put(ints(3));
  on.fails(expand_vbe_output(on.exec, {part, 1, on.put(ints{4, 1, 0})}, pooled, out, on.room()),
           errc::index_out_of_range, {"indices[1] is 1; expected 0"});
  on.refuses(
      expand_vbe_output(on.exec, {part, 1, zeros}, pooled.first(pooled.size() - 1), out, on.room()),
      {"pooled has", "at least"});
  on.refuses(expand_vbe_output(on.exec, {part, 2, zeros}, pooled, out, on.room()), {"rank is 2"});
  on.refuses(expand_vbe_output(on.exec, {part, 1, zeros}, pooled, on.matrix(1, 80), on.room()),
             {"81 columns"});
  on.refuses(expand_vbe_output(on.exec, {}, pooled, out, on.room()), {"placeholder"});
}

TEST_CASE("matrices are merged, moved and summed, and stay as they were") {
  ON_EACH_OPS_RIG(on);
  const auto a = on.matrix(2, 3, {1, 2, 0, 3, 4, 0}).slice(1, 0, 2);
  const auto b = on.matrix(2, 2, {10, 20, 30, 40});
  const std::array<device_matrix, 2> inputs = {{{a}, {b}}};
  const auto wide = on.matrix(2, 4);
  on.ok(merge_pooled_embeddings(on.exec, inputs, wide));
  CHECK(copy_of(wide) == floats{1, 2, 10, 20, 3, 4, 30, 40});
  on.ok(merge_pooled_embeddings(on.exec, inputs, view(wide.data, 4, 2), 0));
  CHECK(copy_of(wide) == floats{1, 2, 3, 4, 10, 20, 30, 40});
  const auto out = on.matrix(2, 2);
  on.ok(all_to_one_device(on.exec, inputs, std::array<any_mutable_view, 2>{out, b}));
  CHECK(copy_of(out) == floats{1, 2, 3, 4});
  on.ok(sum_reduce_to_one(on.exec, inputs, out));
  CHECK(copy_of(out) == floats{11, 22, 33, 44});
  on.ok(sum_reduce_to_one(on.exec, std::vector<device_matrix>(200, {a}), out));
  CHECK(copy_of(out) == floats{200, 400, 600, 800});
  on.ok(merge_pooled_embeddings(on.exec, {}, on.matrix(5, 0)));

  on.refuses(merge_pooled_embeddings(on.exec, inputs, out), {"out has 2 columns", "have 4"});
  on.refuses(merge_pooled_embeddings(on.exec, inputs, wide, 0),
             {"inputs[0] is 2 x 2", "4 columns"});
  on.refuses(merge_pooled_embeddings(on.exec, inputs, wide, 2), {"axis is 2"});
  on.refuses(all_to_one_device(on.exec, inputs, {}), {"0 outputs"});
  on.refuses(sum_reduce_to_one(on.exec, inputs, b), {"overlaps"});
  on.refuses(sum_reduce_to_one(on.exec, inputs, wide), {"[2, 2]", "[2, 4]"});
  on.refuses(sum_reduce_to_one(on.exec, {}, out), {"no inputs"});
  CHECK(values_in(a) == floats{1, 2, 3, 4});
  CHECK(copy_of(b) == floats{10, 20, 30, 40});
}

}  // namespace
}  // namespace rowpool::test
