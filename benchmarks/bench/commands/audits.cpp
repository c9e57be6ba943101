#include "benchmarks/bench/commands/audits.hpp"

#include "src/harness/random.hpp"

namespace rowpool::bench {

audit check_output(const request_shape& shape, const table_view& out) {
  const lookup_setup& setup = shape.setup();
  const plan& run = setup.on_host;
  audit found;
  shape.for_each_bag(setup.first.view(), [&](const bag_place& bag) {
    const feature& how = run.features()[bag.feature];
    const table_view& rows = run.tables()[static_cast<std::size_t>(how.table)];
    const auto judge = [&](const reference::row& expected, std::int64_t element) {
      found.check.include(
          reference::compare(expected, {out.row(element), 1, rows.width, out.layout}, 0));
    };
    if (setup.given.pooling) {
      judge(reference::pool(rows, how, bag.indices, bag.weights, setup.given.bounds), bag.element);
    }
    for (std::int64_t i = 0; !setup.given.pooling && i < bag.indices.size(); ++i) {
      judge(reference::select(rows, how, bag.indices[i], setup.given.bounds),
            bag.element + i * run.sequence_width());
    }
    found.indices += bag.indices.size();
    found.bytes += bag.bytes;
  });
  return found;
}

table output_gradient(const lookup_setup& setup) {
  std::vector<float> values = setup.first.grad_output;
  if (values.empty()) {
    random_stream random(setup.given.seed, ~std::uint64_t{0});
    values.resize(static_cast<std::size_t>(setup.elements()));
    std::ranges::generate(values, [&] { return random.centred(); });
  } else if (std::ssize(values) != setup.elements()) {
    refuse("{}: grad_output has {} values; expected {}, like the output",
           setup.given.requests.request_file, values.size(), setup.elements());
  }
  return quantize(view(values.data(), setup.elements(), 1), setup.given.output_format).value();
}

audit check_first_step(const request_shape& shape, const training_setup& setup,
                       training_runner& trained) {
  const options& given = setup.lookup.given;
  const plan& run = setup.lookup.on_host;
  const bags input = setup.lookup.first.view();
  const training_flags& flags = given.training;
  const std::optional<stored_tables>& store = setup.lookup.load.store;
  const reference::training_rule rule{flags.optimizer_name(),
                                      flags.settings,
                                      {(store ? store->first_step() : 0) + 1, flags.learning_rate},
                                      !flags.nearest};
  std::vector<std::vector<std::size_t>> readers(run.tables().size());
  for (std::size_t f = 0; f < run.features().size(); ++f) {
    readers.data()[run.features()[f].table].push_back(f);
  }
  audit found;
  for (std::size_t t = 0; t < run.tables().size(); ++t) {
    const table_view& rows = run.tables()[t];
    const auto gradient_at = [&](std::int64_t element) {
      return reference::decode({setup.gradient.row(element), 1, rows.width, setup.gradient.layout},
                               0);
    };
    reference::row_gradients expected(rows, given.bounds, flags.max_gradient);
    const auto add_bag = [&](const bag_place& bag) {
      const feature& how = run.features()[bag.feature];
      if (given.pooling) {
        expected.add_bag(how, bag.indices, bag.weights, gradient_at(bag.element));
      }
      for (std::int64_t i = 0; !given.pooling && i < bag.indices.size(); ++i) {
        expected.add_index(how, bag.indices[i],
                           gradient_at(bag.element + i * run.sequence_width()));
      }
      found.indices += bag.indices.size();
      // FBGEMM's benchmarks count a backward pass as twice its lookup.
      found.bytes += (flags.backward_only ? 2 : 3) * bag.bytes;
    };
    for (const std::size_t feature : readers[t]) {
      shape.for_each_bag(input, feature, add_bag);
    }
    const std::int64_t columns = flags.state().columns(rows.width);
    const std::vector<float> zeros(static_cast<std::size_t>(columns));
    const auto state =
        store ? store->excerpts()[t].state() : view(zeros.data(), rows.rows, columns, 0);
    found.check.include(
        reference::compare_step({rows, state}, expected.rows(), rule, trained.fetch(t)));
  }
  return found;
}

void require_room(const options& given, const table_set& tables) {
  double bytes = 2 * static_cast<double>(tables.bytes());
  for (const auto& [name, rows] : tables.named()) {
    bytes += 4 * static_cast<double>(rows.rows) *
             static_cast<double>(given.training.state().columns(rows.width));
  }
  require_memory(bytes, "without --store, two copies of the tables, and their state,");
}

}  // namespace rowpool::bench
