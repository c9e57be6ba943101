#include <cmath>

#include "benchmarks/gpu/cases.hpp"
#include "src/reference/reference.hpp"

namespace rowpool::gpu_cases {
namespace {

constexpr float learning_rate = 0.125F;

/// The gradient of an id of a feature, summed over its occurrences in input 0.
std::vector<double> gradient_of(const model& input, const shape& wanted,
                                tensor_view<const float, 2> gradient, std::int64_t feature,
                                std::int32_t id) {
  std::vector<double> sum(static_cast<std::size_t>(wanted.width));
  for (std::int64_t sample = 0; sample < wanted.batch; ++sample) {
    const auto times = std::ranges::count(input.ids_of(feature * wanted.batch + sample, 1), id);
    for (std::int64_t c = 0; times > 0 && c < wanted.width; ++c) {
      sum.data()[c] += static_cast<double>(times) * gradient(sample, feature * wanted.width + c);
    }
  }
  return sum;
}

/// Checks the state too, since Adagrad's first move does not depend on the gradient's size.
void check_first_step(const rig& on, const model& input, const shape& wanted,
                      const trainer& trained, tensor_view<const float, 2> gradient) {
  // Stochastic rounding may take an FP16 weight to either neighbour.
  const double tolerance = wanted.format == row_format::fp32 ? 1e-4 : 2e-3;
  for (const std::int64_t bag : input.sampled_bags()) {
    const std::int64_t feature = bag / wanted.batch;
    const std::int32_t id = input.ids_of(bag, 1).back();
    const std::vector<double> sum = gradient_of(input, wanted, gradient, feature, id);
    double squares = 0;
    for (const double each : sum) {
      squares += each * each / static_cast<double>(wanted.width);
    }
    const trained_table& own = trained.tables().data()[feature];
    const std::string where = detail::concat("row ", id, " of table ", feature, " after a step");
    float state = 0;
    on.stream.copy(&state, &own.state()(id, 0), sizeof(state));
    expect(std::abs(state - squares) <= squares / 1000, "the state of " + where);

    const table copy = cuda::copy_to_host(on.stream.executor(), own.weights().slice(id, 1)).value();
    const reference::row got = reference::decode(copy.view(), 0);
    const reference::row old = reference::decode(on.tables.block(), input.block_row(feature, id));
    for (std::size_t c = 0; c < sum.size(); ++c) {
      const double expected = old[c].value - learning_rate * sum[c] / std::sqrt(squares);
      expect(std::abs(got[c].value - expected) <= tolerance, where);
    }
  }
}

/// Each distinct row and its state are read and written. Each id has a sorted key and position.
std::int64_t sectors_updated(const rig& on, const model& input, const shape& wanted) {
  std::int64_t sectors = 2 * sectors_in(input.all_ids());
  for (std::int64_t bag = 0; bag < input.bag_count(); bag += wanted.batch) {
    const std::span own = input.ids_of(bag, wanted.batch);
    std::vector distinct(own.begin(), own.end());
    std::ranges::sort(distinct);
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    sectors += 2 * on.tables.sectors_of(distinct);
    const auto share_a_sector = [](std::int32_t a, std::int32_t b) { return a / 8 == b / 8; };
    sectors +=
        2 * (std::unique(distinct.begin(), distinct.end(), share_a_sector) - distinct.begin());
  }
  return sectors;
}

}  // namespace

void time_step(rig& on, const shape& wanted, bool update_alone, record& out) {
  const cuda::executor exec = on.stream.executor();
  const model input(on, wanted);
  std::vector<cudart::array<float>> states;
  std::vector<trained_table> tables;
  for (const mutable_table_view& each : input.tables()) {
    const std::span state = states.emplace_back(each.rows).span();
    cudart::require(cudaMemsetAsync(state.data(), 0, state.size_bytes(), exec.stream()));
    tables.emplace_back(each, view(state.data(), each.rows, 1));
  }
  const trainer trained = make_trainer(exec, tables).value();

  const std::int64_t columns = trained.forward().width();
  const std::vector<float> host_gradient = random_floats(wanted.batch * columns, 2);
  const cudart::array gradient(on.stream, host_gradient);
  const cudart::array memory(on.stream, host_gradient);
  const auto results = view(memory.data(), wanted.batch, columns);
  const cudart::array step(on.stream, std::vector<training_step>{{0, learning_rate}});
  const cudart::array<std::byte> workspace(
      grouping_bytes(exec, trained, {std::ssize(input.all_ids()), input.bag_count()}).value());

  grouping grouped;
  const auto group = [&](std::size_t number) {
    grouped =
        group_pooled(exec, trained, input[number], view(gradient.data(), wanted.batch, columns),
                     {.first_fault = on.fault.data(), .workspace = workspace.span()})
            .value();
  };
  const auto apply = [&](std::size_t /*number*/) {
    update(exec, grouped, rowwise_adagrad{}, step.data()).throw_if_error();
  };
  const auto whole = [&](std::size_t number) {
    pooled_lookup(exec, trained.forward(), input[number], results,
                  {.first_fault = on.fault.data(), .longest_bag = input.longest_bag()})
        .throw_if_error();
    group(number);
    apply(number);
  };
  on.call_once(whole, wanted.how);
  input.check_lookup(on, results);
  check_first_step(on, input, wanted, trained, view(host_gradient.data(), wanted.batch, columns));

  const double taken = update_alone ? on.seconds_after(group, apply, input.inputs())
                                    : on.seconds(whole, input.inputs(), wanted.how);
  // A refused update would be quick.
  on.require_no_fault();
  out.text("call", update_alone ? "update" : "step");
  input.describe(out);
  const std::int64_t backward = sectors_updated(on, input, wanted) + sectors_in(gradient);
  if (update_alone) {
    out.target(on.report(out, taken, backward), 0.7);
  } else {
    on.report(out, taken, input.sectors_read(on) + sectors_in(memory) + backward);
  }
}

}  // namespace rowpool::gpu_cases
