#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <set>

#include <rowpool/core/version.hpp>

#include "benchmarks/bench/commands/commands.hpp"
#include "benchmarks/bench/inputs/table_set.hpp"
#include "benchmarks/bench/report/report.hpp"
#include "benchmarks/bench/runners/backend.hpp"

namespace rowpool::bench {
namespace {

bool has_huge_pages() {
  std::string modes;
  std::getline(std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled"), modes);
  return !modes.empty() && modes.find("[never]") == std::string::npos;
}

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (int number = static_cast<int>(cpu::isa::avx512); number >= 0; --number) {
    if (const auto set = static_cast<cpu::isa>(number); cpu::is_supported(set)) {
      names.emplace_back(cpu::to_string(set));
    }
  }
  return names;
}

/// Whether `--device cuda` would run, and on what or why not.
std::pair<bool, std::string> cuda_support() {
  try {
    const auto gpu = open_cuda(1);
    return {true, fmt::format("{}, {}", gpu->name(), gpu->description())};
  } catch (const error& failure) {
    return {false, failure.what()};
  }
}

void describe_tables(const table_flags& flags, report& out) {
  const table_file file(flags);
  std::vector<std::string> tables;
  std::set<std::string> in_tables;
  for (const std::string& name : file.names()) {
    if (flags.names.empty() && !file.is_table(name)) {
      continue;
    }
    std::ranges::move(io::table_tensors(file.contents(), name),
                      std::inserter(in_tables, in_tables.end()));
    const table_view view = file.shape(name);
    const std::string remark = file.has_ids(name)                    ? ", with ids"
                               : view.remap.kind == remap_kind::keys ? ", with keys"
                               : view.remap.kind != remap_kind::none
                                   ? fmt::format(", pruned from {}", view.ids())
                                   : "";
    out.line("table",
             tables.emplace_back(fmt::format("{}: {} x {} {}{}", name, view.rows, view.width,
                                             to_string(view.layout.format), remark)));
  }
  std::vector<std::string> others;
  for (const io::tensor& each : file.contents().tensors()) {
    if (flags.names.empty() && each.shape.size() == 2 && !in_tables.contains(each.name)) {
      out.line("not a table",
               others.emplace_back(
                   fmt::format("{}: {} {}", each.name, fmt::join(each.shape, " x "), each.dtype)));
    }
  }
  out.field("tables", tables);
  out.field("other_matrices", others);
}

}  // namespace

exit_code info_command(const command_options& options) {
  const auto device = backend::open(options);
  const auto [has_cuda, cuda] = cuda_support();
  const std::int64_t cores = cpu::thread_pool().concurrency();
  report out;
  out.line("version", std::string(version));
  out.line("backend", fmt::format("{} (this machine runs {})", device->name(),
                                  fmt::join(instruction_sets(), ", ")));
  out.line("cores", std::to_string(cores));
  out.line("huge pages", has_huge_pages() ? "available" : "not available");
  out.line("cuda", cuda);
  out.field("version", std::string(version));
  out.field("backend", device->name());
  out.field("instruction_sets", instruction_sets());
  out.field("cores", cores);
  out.field("huge_pages", has_huge_pages());
  out.field("cuda", has_cuda);
  if (!options.tables.file.empty()) {
    describe_tables(options.tables, out);
  }
  out.print(options.json);
  return passed;
}

}  // namespace rowpool::bench
