// Makes requests from a config, and no tables.

#include "benchmarks/bench/commands/commands.hpp"
#include "benchmarks/bench/flags/settle.hpp"
#include "benchmarks/bench/report/progress.hpp"

namespace rowpool::bench {

exit_code generate_command(const command_options& options) {
  const auto device = backend::open(options);
  const int count = options.timing.requests.value_or(1);
  if (count > 1 && !options.output_file.empty() &&
      options.output_file.find("{}") == std::string::npos) {
    refuse("--output is {}; expected {{}} in it, for the number of each of {} requests",
           options.output_file, count);
  }
  const workload::data_config config = requested_config(options);
  const std::vector<workload::table_shape> tables = tables_of(config, options);
  workload::generator source = make_generator(config, options, device->executor());
  if (!options.saved_config_file.empty()) {
    workload::save_config(options.saved_config_file, config).throw_if_error();
  }
  io::stored_request request;
  double seconds = 0;
  progress shown("generating", count, "requests", progress::only_on_terminal);
  for (int number = 0; number < count; ++number, shown.add(1)) {
    request = {};
    seconds += seconds_of([&] { request = source.next().value(); });
    if (!options.output_file.empty()) {
      io::save_request(numbered_path(options.output_file, number), request).throw_if_error();
    }
  }

  const bags last = request.view();
  const double rate = count * static_cast<double>(last.indices.size()) / seconds;
  report out;
  out.add_table_sizes(table_set::shapes(tables, {}), options.tables);
  out.add_request(config.features, last.offsets.size() - 1, last.indices.size());
  out.line("time", fmt::format("{} for {}: {} ids/s on {}", duration(seconds),
                               counted(count, "request", "requests"), grouped(std::llround(rate)),
                               device->description()));
  out.field("tables", std::ssize(tables));
  out.field("requests", std::int64_t{count});
  out.field("seconds", seconds);
  out.field("indices_per_s", rate);
  out.print(options.json);
  return passed;
}

}  // namespace rowpool::bench
