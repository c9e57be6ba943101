// Training steps with results worked out by hand, and those that must be refused.

#include <array>
#include <cmath>

#include "tests/train/rig.hpp"

namespace rowpool::test {
namespace {

floats weights_of(const trainer& model, std::size_t table = 0) {
  return decoded(model.tables()[table].weights());
}

TEST_CASE("a row is updated once, with the sum over all bags and features that have it") {
  ON_EACH_RIG(on);
  const trainer model = make_trainer(on.exec, {on.table(3, 1, {10, 20, 30}, adagrad::state)},
                                     {{0}, {0, pooling::mean}})
                            .value();
  training_step* step = on.put_one(training_step{.learning_rate = 2});
  require_ok(on.train(model, bags{on.put(ints{0, 0, 0, -1, 2}), on.put(ints{0, 2, 2, 4, 5})},
                      on.matrix(2, 2, {1, 2, 9, 0}), adagrad{0}, step, on.options(model, {5, 4})));
  CHECK(copy_of(model.tables()[0].state()) == floats{9, 0, 0});
  CHECK(weights_of(model) == floats{8, 20, 30});
  CHECK(step->count == 1);
}

TEST_CASE("a step finds its rows by key or by transform, and a mean leaves out unknown ids") {
  ON_EACH_RIG(on);
  const key_index index = key_index::of(longs{-1, INT64_MIN, 6}).value();
  const auto after = [&](std::optional<row_remap> remap, id_transform transform) {
    mutable_table_view rows = on.matrix(3, 1, {10, 20, 30});
    if (remap) {
      remap->entries = on.put(values_of(remap->entries));
      rows.remap = *remap;
    }
    const trainer model =
        make_trainer(on.exec, {rows}, {{.pooling = pooling::mean, .transform = transform}}).value();
    require_ok(on.train(model, bags{on.put(longs{-1, 5, INT64_MIN, 7}), on.put(ints{0, 4})},
                        on.matrix(1, 1, {4}), sgd{}, on.put_one(training_step{0, 1}),
                        on.options(model, {4, 1})));
    return decoded(rows.with_remap({}));
  };
  CHECK(after(index.remap(), id_transform::none) == floats{8, 18, 30});
  CHECK(after(index.remap(unknown_id::count), id_transform::none) == floats{9, 19, 30});
  CHECK(after(index.remap(unknown_id::default_row, 2), id_transform::none) == floats{9, 19, 28});
  // Read as unsigned, the ids modulo 3 are 0, 2, 2 and 1.
  CHECK(after({}, id_transform::modulo) == floats{9, 19, 28});
}

TEST_CASE("a frozen table keeps its rows, and still gives the gradient of weights") {
  ON_EACH_RIG(on);
  const trainer model =
      make_trainer(on.exec, {on.table(1, 2, {0, 15}, {}, row_format::int4), on.table(1, 1, {4})})
          .value();
  CHECK(longs{model.first_row(1), model.dense_size()} == longs{0, 1});
  const grouping rows =
      group_pooled(on.exec, model, bags{on.put(ints{0, 0}), on.put(ints{0, 1, 2})},
                   on.matrix(1, 3, {1, 7, 1}), on.options(model, {2, 2}))
          .value();
  const auto of_weights = on.put(floats(2));
  require_ok(weight_gradient(on.exec, rows, of_weights, {.max_gradient = 2}));
  require_ok(on.settle(update(on.exec, rows, sgd{}, on.put_one(training_step{0, 1}))));
  CHECK(copy_of(of_weights) == floats{30, 4});
  CHECK(weights_of(model, 0) == floats{0, 15});
  CHECK(weights_of(model, 1) == floats{3});
}

TEST_CASE("LAMB and LARS move a row of zeros, and a gradient of zeros makes no NaN") {
  ON_EACH_RIG(on);
  const auto after = [&](auto how) {
    const trainer model = make_trainer(on.exec, {on.table(2, 1, {0, 3}, how.state)}).value();
    require_ok(on.train(model, bags{on.put(ints{0, 1}), on.put(ints{0, 1, 2})},
                        on.matrix(2, 1, {1, 0}), how, on.put_one(training_step{0, 0.5F}),
                        on.options(model, {2, 2})));
    const floats weights = weights_of(model);
    return std::abs(weights[0] + 0.5F) < 1e-6F && weights[1] == 3;
  };
  CHECK(after(lamb{.epsilon = 0}));
  CHECK(after(partial_rowwise_lamb{.beta1 = 0, .epsilon = 0}));
  CHECK(after(lars{}));
  CHECK(after(rowwise_adagrad{.epsilon = 0}));
}

TEST_CASE("micro-batches accumulate, and one step from them is the step of the whole batch") {
  ON_EACH_RIG(on);
  const auto fresh = [&] {
    return make_trainer(on.exec, {on.table(2, 1, {1, 2}, adam::state),
                                  on.table(3, 2, {1, 2, 3, 4, 5, 6}, adam::state)})
        .value();
  };
  const trainer whole = fresh();
  const auto gradient = on.matrix(2, 3, {1, 2, 3, 4, 5, 6});
  require_ok(on.train(whole, bags{on.put(ints{1, 1, 2, 0, 2}), on.put(ints{0, 1, 2, 4, 5})},
                      gradient, adam{}, on.put_one(training_step{}), on.options(whole, {5, 4})));

  const trainer parts = fresh();
  const lookup_options options = on.options(parts, {6, 2});
  const sparse_gradient sum{on.put(longs(6)), on.matrix(6, 2, floats(12, nan)),
                            on.put_one(std::int64_t{0})};
  const auto add = [&](const ints& indices, std::int64_t sample) {
    const bags input{on.put(indices), on.put(longs{0, 1, std::ssize(indices)})};
    return on.settle(accumulate(
        on.exec, group_pooled(on.exec, parts, input, gradient.slice(0, sample, 1), options).value(),
        sum));
  };
  require_ok(add({1, 2, 0}, 0));
  require_ok(add({1, 2}, 1));
  check_invalid(add({0, 1}, 1), {"has 5 entries", "take 2 more", "capacity is 6"});
  CHECK(*sum.count == 5);
  CHECK(copy_of(sum.rows.first(5)) == longs{1, parts.first_row(1), 4, 1, 4});
  CHECK(copy_of(sum.values.slice(0, 0, 5)) == floats{1, 0, 2, 3, 2, 3, 4, 0, 5, 6});
  require_ok(on.settle(update(on.exec, group_gradient(on.exec, parts, sum, options).value(), adam{},
                              on.put_one(training_step{}))));
  CHECK((snapshot(parts) == snapshot(whole)));
}

TEST_CASE("a fault in the data refuses the step, and changes no weight, state or count") {
  ON_EACH_RIG(on);
  const trainer model =
      make_trainer(on.exec, {on.table(2, 1, {1, 2}, adam::state)}, {{}, {}}).value();
  const auto before = snapshot(model);
  training_step* step = on.put_one(training_step{});
  const auto gradient = on.matrix(2, 2, floats(4, 1));
  const auto attempt = [&](const ints& indices, const ints& offsets, bounds_policy policy) {
    return on.train(model, bags{on.put(indices), on.put(offsets)}, gradient, adam{}, step,
                    on.options(model, {4, 4}, policy));
  };
  check_error(attempt({0, 1, 0, 2}, {0, 1, 2, 3, 4}, bounds_policy::fatal),
              errc::index_out_of_range, {"feature 1, bag 1, position 3: index 2"});
  check_error(attempt({7, 1, 0, 1}, {0, 1, 2, 9, 4}, bounds_policy::fatal),
              errc::index_out_of_range, {"index 7"});
  for (const auto policy : {bounds_policy::skip, bounds_policy::ignore, bounds_policy::none}) {
    check_error(attempt({7, 1, 0, 1}, {0, 4, 0, 4, 4}, policy), errc::bad_offsets,
                {"feature 0, bag 1", "from 4 to 0"});
  }
  const auto refused = [&](const result<grouping>& rows) {
    return on.settle(rows ? update(on.exec, *rows, adam{}, step) : rows.status());
  };
  const lookup_options options = on.options(model, {4, 4});
  const bags input{on.put(ints{0, 1, 0}), on.put(ints{0, 1, 3})};
  check_invalid(refused(group_sequence(on.exec, model, input, gradient, options)),
                {"has 2 rows", "at least 3"});
  const sparse_gradient sum{on.put(longs{1, 2}), gradient, on.put_one(std::int64_t{2})};
  check_error(refused(group_gradient(on.exec, model, sum, options)), errc::index_out_of_range,
              {"entry 1", "row 2"});
  *sum.count = 3;
  check_invalid(refused(group_gradient(on.exec, model, sum, options)),
                {"has 3 entries", "capacity is 2"});
  step->learning_rate = nan;
  check_invalid(attempt({0, 1, 0, 1}, {0, 1, 2, 3, 4}, bounds_policy::fatal),
                {"learning rate nan"});
  CHECK(step->count == 0);
  CHECK((snapshot(model) == before));
}

TEST_CASE("a lenient policy trains the rows that the lookup read, and counts the faults") {
  ON_EACH_RIG(on);
  const auto policy = GENERATE(bounds_policy::skip, bounds_policy::warn);
  const trainer model = make_trainer(on.exec, {on.table(2, 1, {0, 0})}).value();
  lookup_options options = on.options(model, {3, 1}, policy);
  options.fault_counts = on.put(longs{9});
  require_ok(on.train(model, bags{on.put(ints{1, 5, -3}), on.put(ints{0, 3})},
                      on.matrix(1, 1, {-1}), sgd{}, on.put_one(training_step{0, 1}), options));
  CHECK(weights_of(model) == floats{policy == bounds_policy::warn ? 2.0F : 0.0F, 1});
  CHECK(options.fault_counts[0] == 2);
  check_mentions(options.first_fault->message(), {"position 1: index 5"});
}

TEST_CASE("training refuses arguments that cannot be right") {
  ON_EACH_RIG(on);
  const auto values = on.matrix(2, 2);
  const auto with = [&](const std::vector<trained_table>& tables) {
    return make_trainer(on.exec, tables).status();
  };
  check_invalid(with({mutable_table_view(values.data, 2, 2, {row_format::int8})}),
                {"table 0", "int8", "frozen"});
  check_invalid(with({{values, on.matrix(3, 1)}}), {"state is 3 x 1", "2 rows"});
  check_invalid(with({{values}, {values}}), {"tables 0 and 1", "same rows"});
  check_invalid(with({{view(values.data, 2, 2, 0)}}), {"stride is 0"});

  const trainer model = make_trainer(on.exec, {{values}}).value();
  const bags input{on.put(ints{0}), on.put(ints{0, 1})};
  const auto gradient = on.matrix(1, 2);
  lookup_options options = on.options(model, {1, 1});
  check_invalid(group_pooled(on.exec, trainer(), input, gradient, options).status(),
                {"placeholder"});
  check_invalid(group_pooled(on.exec, model, input, gradient.slice(1, 0, 1), options).status(),
                {"gradient", "at least 2 columns"});
  check_invalid(
      group_pooled(on.exec, model, input, gradient, {.first_fault = options.first_fault}).status(),
      {"workspace has 0", "grouping_bytes()"});
  check_invalid(grouping_bytes(on.exec, model, {1LL << 31}).status(), {"2147483648 indices"});

  const grouping rows = group_pooled(on.exec, model, input, gradient, options).value();
  training_step* step = on.put_one(training_step{});
  check_invalid(update(on.exec, grouping(), sgd{}, step), {"placeholder"});
  check_invalid(update(on.exec, rows, sgd{}, nullptr), {"step is null"});
  check_invalid(update(on.exec, rows, adam{}, step), {"table 0 has 0 columns", "adam needs 4"});
  check_invalid(update(on.exec, rows, adam{.beta2 = 1}, step), {"beta2 is 1", "below 1"});
  check_invalid(update(on.exec, rows, sgd{}, step, {.max_gradient = -1}), {"max_gradient"});
  check_invalid(accumulate(on.exec, rows, dense_gradient{on.put(floats(3))}),
                {"3 values", "expected 4"});
  check_invalid(
      accumulate(on.exec, rows, sparse_gradient{on.put(longs(2)), gradient, &step->count}),
      {"1 x 2", "2 x 2"});
  check_invalid(weight_gradient(on.exec, rows, on.put(floats(2))), {"out has 2", "expected 1"});
  require_ok(on.settle({}));
}

TEST_CASE("scratch grows with the indices and not with the table") {
  ON_EACH_RIG(on);
  const auto bytes = [&](std::int64_t rows, std::int64_t indices) {
    const trainer model =
        make_trainer(on.exec, {trained_table::frozen(view(on.matrix(1, 64).data, rows, 64, 0))})
            .value();
    return grouping_bytes(on.exec, model, {indices, indices / 20}).value();
  };
  CHECK(bytes(1LL << 40, 1'000'000) < bytes(1000, 1'000'000) * 101 / 100);
  CHECK(bytes(1000, 10'000'000) < 70 * 10'000'000);
}

TEST_CASE("a grouping refuses a broadcast feature") {
  ON_EACH_RIG(on);
  const trainer model = make_trainer(on.exec, {on.table(1, 1, {4})}).value();
  const std::array input{feature_bags{.indices = on.put(ints{0}), .length = 1, .broadcast = true}};
  const lookup_options options = on.options(model, {2, 2});
  check_invalid(group_pooled(on.exec, model, input, on.matrix(2, 1), options).status(),
                {"feature 0 is broadcast", "grouping"});
  check_invalid(group_sequence(on.exec, model, input, on.matrix(2, 1), options).status(),
                {"feature 0 is broadcast", "grouping"});
}

}  // namespace
}  // namespace rowpool::test
