#include <algorithm>

#include "benchmarks/cli/commands.hpp"
#include "benchmarks/cli/machine.hpp"
#include "benchmarks/cli/report.hpp"
#include "benchmarks/cli/table_set.hpp"

namespace rowpool::bench {
namespace {

table_set source_tables(const cpu::executor& exec, const options& given) {
  const table_flags& flags = given.tables;
  if (!flags.file.empty()) {
    return table_set::open(flags);
  }
  const std::vector rows(static_cast<std::size_t>(flags.count.value_or(1)),
                         flags.rows.value_or(table_flags::default_rows));
  return table_set::generate(exec, rows, flags.width.value_or(table_flags::default_width),
                             {row_format::fp32}, given.seed);
}

reference::verdict check(const table_set& source, const table_set& encoded) {
  reference::verdict found;
  for (std::size_t t = 0; t < source.named().size(); ++t) {
    const table_view& original = source.named()[t].table;
    for (std::int64_t r = 0; r < original.rows; ++r) {
      found.include(
          reference::compare(reference::decode(original, r), encoded.named()[t].table, r));
    }
  }
  return found;
}

}  // namespace

exit_code quantize_command(const options& given) {
  const bool once = !given.output_file.empty();
  const int iterations = once ? 1 : given.iterations.value_or(10);
  const auto host = machine::open(given);
  const table_set source = source_tables(host->executor(), given);
  table_flags target = given.tables;
  if (!target.format && !target.scales && !target.scale_type) {
    target.format = row_format::int8;
  }

  table_set encoded;
  const double seconds = median_seconds(iterations, [&](std::size_t /*call*/) {
    double taken = 0;
    encoded = source.converted(target, true, [&](const table_view& from, const row_layout& layout) {
      return host->quantize(from, layout, taken);
    });
    return taken;
  });
  const measurement result{std::ssize(source.named()),
                           0,
                           source.rows(),
                           static_cast<double>(source.bytes() + encoded.bytes()),
                           seconds,
                           iterations,
                           check(source, encoded)};
  if (once && result.check.wrong == 0) {
    io::save_tables(given.output_file, encoded.named()).throw_if_error();
  }

  report out;
  out.line("from", source.summary());
  out.line("to", encoded.summary());
  out.add(*host, result, "the original values");
  out.field("source_bytes", source.bytes());
  out.field("encoded_bytes", encoded.bytes());
  out.print(given.json);
  return result.check.wrong == 0 ? passed : check_failed;
}

}  // namespace rowpool::bench
