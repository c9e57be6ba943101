// Any text, as a config. One that is accepted must survive being written, and generate or be
// refused.

#include <rowpool/workload.hpp>

#include "tests/fuzz/fuzz.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace rowpool::fuzz;
  using namespace rowpool::workload;
  if (const auto timing = parse_benchmark_config(text_of(data, size)); accepted(timing.status())) {
    const auto written = to_json(*timing);
    require(!written || parse_benchmark_config(*written).value() == *timing, "a config changed");
  }
  const auto config = parse_data_config(text_of(data, size));
  if (!accepted(config.status())) {
    return 0;
  }
  if (const auto written = to_json(*config); accepted(written.status())) {
    require(parse_data_config(*written).status());
  }
  if (auto source = generator::make(*config, {.memory_limit = 2 << 20});
      accepted(source.status())) {
    accepted(source->next().status());
  }
  return 0;
}
