#include "benchmarks/bench/commands/checks.hpp"

#include "src/harness/random.hpp"

namespace rowpool::bench {

checked_request check_output(const request_shape& shape, const table_view& out) {
  const lookup_setup& setup = shape.setup();
  const plan& plan = setup.on_host;
  checked_request found;
  shape.for_each_bag(setup.first.view(), [&](const bag_place& bag) {
    const feature& feature = plan.features()[bag.feature];
    const table_view& rows = plan.tables()[static_cast<std::size_t>(feature.table)];
    const auto judge = [&](const reference::row& expected, std::int64_t element) {
      found.check.include(
          reference::compare(expected, {out.row(element), 1, rows.width, out.layout}, 0));
    };
    if (setup.options.pooling) {
      judge(reference::pool(rows, feature, bag.indices, bag.weights, setup.options.bounds),
            bag.element);
    }
    for (std::int64_t i = 0; !setup.options.pooling && i < bag.indices.size(); ++i) {
      judge(reference::select(rows, feature, bag.indices[i], setup.options.bounds),
            bag.element + i * plan.sequence_width());
    }
    found.indices += bag.indices.size();
    found.bytes += bag.bytes;
  });
  return found;
}

table output_gradient(const lookup_setup& setup) {
  std::vector<float> values = setup.first.grad_output;
  if (values.empty()) {
    random_stream random(setup.options.seed, ~std::uint64_t{0});
    values.resize(static_cast<std::size_t>(setup.elements()));
    std::ranges::generate(values, [&] { return random.centred(); });
  } else if (std::ssize(values) != setup.elements()) {
    refuse("{}: grad_output has {} values; expected {}, like the output",
           setup.options.requests.request_file, values.size(), setup.elements());
  }
  return quantize(view(values.data(), setup.elements(), 1), setup.options.output_format).value();
}

checked_request check_first_step(const request_shape& shape, const training_setup& setup,
                                 training_runner& trained) {
  const command_options& options = setup.lookup.options;
  const plan& plan = setup.lookup.on_host;
  const bags input = setup.lookup.first.view();
  const training_flags& flags = options.training;
  const std::optional<stored_tables>& store = setup.lookup.load.store;
  const reference::training_rule rule{flags.optimizer_name(),
                                      flags.settings,
                                      {(store ? store->first_step() : 0) + 1, flags.learning_rate},
                                      !flags.nearest};
  std::vector<std::vector<std::size_t>> readers(plan.tables().size());
  for (std::size_t f = 0; f < plan.features().size(); ++f) {
    readers.data()[plan.features()[f].table].push_back(f);
  }
  checked_request found;
  for (std::size_t t = 0; t < plan.tables().size(); ++t) {
    const table_view& rows = plan.tables()[t];
    const auto gradient_at = [&](std::int64_t element) {
      return reference::decode({setup.gradient.row(element), 1, rows.width, setup.gradient.layout},
                               0);
    };
    reference::row_gradients expected(rows, options.bounds, flags.max_gradient);
    const auto add_bag = [&](const bag_place& bag) {
      const feature& feature = plan.features()[bag.feature];
      if (options.pooling) {
        expected.add_bag(feature, bag.indices, bag.weights, gradient_at(bag.element));
      }
      for (std::int64_t i = 0; !options.pooling && i < bag.indices.size(); ++i) {
        expected.add_index(feature, bag.indices[i],
                           gradient_at(bag.element + i * plan.sequence_width()));
      }
      found.indices += bag.indices.size();
      // FBGEMM's benchmarks count a backward pass as twice its lookup.
      found.bytes += (flags.backward_only ? 2 : 3) * bag.bytes;
    };
    for (const std::size_t reader : readers[t]) {
      shape.for_each_bag(input, reader, add_bag);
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

void require_room(const command_options& options, const table_set& tables) {
  double bytes = 2 * static_cast<double>(tables.bytes());
  for (const auto& [name, rows] : tables.named()) {
    bytes += 4 * static_cast<double>(rows.rows) *
             static_cast<double>(options.training.state().columns(rows.width));
  }
  require_memory(bytes, "without --store, two copies of the tables, and their state,");
}

}  // namespace rowpool::bench
