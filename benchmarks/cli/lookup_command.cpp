#include "benchmarks/cli/commands.hpp"
#include "benchmarks/cli/request_shape.hpp"

namespace rowpool::bench {
namespace {

/// Compares all of the first request's output with the reference.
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

void save_output(const lookup_setup& setup, const table_view& out) {
  const table floats = quantize(out, row_format::fp32).value();
  const auto bytes = static_cast<std::size_t>(setup.elements()) * sizeof(float);
  const io::tensor output{"output", "F32", setup.shape, {floats.view().data, bytes}};
  io::save_tensors(setup.given.output_file, std::span(&output, 1)).throw_if_error();
}

}  // namespace

exit_code lookup_command(const options& given) {
  const bool once = !given.output_file.empty();
  const int iterations = once ? 1 : given.iterations.value_or(50);
  const auto host = machine::open(given);
  const workload load =
      load_workload(host->executor(), given, purpose::lookup, once ? 1 : iterations + 1);
  const request_shape shape(host->executor(), load, given);
  const auto lookup = host->prepare(shape.setup());

  // The first call is the one that is checked. It also warms up, unless it is the only one.
  double seconds = shape.checked(lookup->run(load.requests[0]));
  const table_view out = lookup->output();
  const audit found = check_output(shape, out);
  const std::vector<std::int64_t> fault_counts = lookup->fault_counts();
  if (once) {
    save_output(shape.setup(), out);
  } else {
    seconds = median_seconds(iterations, [&](std::size_t call) {
      return shape.checked(lookup->run(load.requests[(call + 1) % load.requests.size()]));
    });
  }
  report summary = shape.summary(*host, found, fault_counts, seconds, iterations);
  lookup->finish(summary);
  summary.print(given.json);
  return found.check.wrong == 0 ? passed : check_failed;
}

}  // namespace rowpool::bench
