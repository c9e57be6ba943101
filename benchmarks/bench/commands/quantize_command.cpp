#include <algorithm>

#include "benchmarks/bench/commands/commands.hpp"
#include "benchmarks/bench/inputs/table_set.hpp"
#include "benchmarks/bench/report/report.hpp"
#include "benchmarks/bench/runners/backend.hpp"
#include "src/logs/errors.hpp"

namespace rowpool::bench {
namespace {

table_set source_tables(const cpu::executor& exec, const command_options& options) {
  const table_flags& flags = options.tables;
  if (!flags.file.empty()) {
    return table_set::open(flags);
  }
  return table_set::generate(exec, tables_of(requested_config(options, default_shape(1)), options),
                             {row_format::fp32}, options.seed);
}

reference::verdict check(const table_set& source, const table_set& encoded,
                         const command_options& options) {
  reference::verdict found;
  for (std::size_t t = 0; t < source.named().size(); ++t) {
    const table_view& original = source.named()[t].table;
    const table_view& stored = encoded.named()[t].table;
    for (std::int64_t r = 0; r < original.rows; ++r) {
      const reference::row values = reference::decode(original, r);
      found.include(options.search
                        ? reference::compare_clipped(values, stored, r)
                        : reference::compare(options.saturate
                                                 ? reference::saturated(values, stored.layout)
                                                 : values,
                                             stored, r));
    }
  }
  return found;
}

}  // namespace

exit_code quantize_command(const command_options& options) {
  const auto device = backend::open(options);
  timer clock(*device, options, 10);
  const table_set source = source_tables(device->executor(), options);
  table_flags target = options.tables;
  if (!target.format && !target.scales && !target.scale_type) {
    target.format = row_format::int8;
  }

  table_set encoded;
  const timings time = clock.time("quantize", [&](int /*caller*/, std::size_t /*number*/) {
    double taken = 0;
    encoded = source.converted(target, true, [&](const table_view& from, const row_layout& layout) {
      return device->quantize(from, layout,
                              {.saturate = options.saturate, .search = options.search}, taken);
    });
    return taken;
  });
  const reference::verdict found = check(source, encoded, options);
  const auto bytes = static_cast<double>(source.bytes() + encoded.bytes());
  if (clock.runs_once() && found.wrong == 0) {
    save_like(source.file(), options.output_file, change::converted,
              [&](const std::string& path) { return io::save_tables(path, encoded.named()); });
  }

  report out;
  out.line("from", source.summary());
  out.line("to", encoded.summary());
  out.field("features", std::ssize(source.named()));
  out.field("bags", std::int64_t{0});
  out.field("indices", source.rows());
  out.add_backend(*device,
                  {fmt::format("{} encoder", to_string(encoded.named()[0].table.layout.format))});
  out.add_speed({source.rows(), bytes, time, copy_floor(clock, *device, bytes)});
  out.add_check(found, "the original values");
  out.field("source_bytes", source.bytes());
  out.field("encoded_bytes", encoded.bytes());
  clock.finish();
  out.print(options.json);
  return found.wrong == 0 ? passed : check_failed;
}

}  // namespace rowpool::bench
