#include "benchmarks/cli/report.hpp"

#include <nlohmann/json.hpp>

namespace rowpool::bench {
std::string duration(double seconds) {
  if (seconds < 1e-3) {
    return fmt::format("{:.2f} us", seconds * 1e6);
  }
  return seconds < 1 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

double hit_rate(const cache::statistics& counts) {
  return counts.distinct > 0
             ? 1 - static_cast<double>(counts.misses) / static_cast<double>(counts.distinct)
             : 1;
}

void report::add(const machine& host, const measurement& found, std::string_view judge) {
  const double ns_per_row =
      found.indices > 0 ? found.seconds * 1e9 / static_cast<double>(found.indices) : 0;
  const double gb_per_s = found.seconds > 0 ? found.bytes / found.seconds / 1e9 : 0;
  const bool right = found.check.wrong == 0;
  line("backend", fmt::format("{}, {}", host.backend(), host.device()));
  line("time", fmt::format("{} a call ({}): {:.1f} ns a row, {:.1f} GB/s", duration(found.seconds),
                           found.iterations == 1 ? "run once"
                                                 : fmt::format("median of {}", found.iterations),
                           ns_per_row, gb_per_s));
  line("check", fmt::format("{}: largest error {:.2g} against {}",
                            right ? "passed"
                                  : fmt::format("FAILED for {}",
                                                counted(found.check.wrong, "value", "values")),
                            found.check.max_error, judge));
  field("features", found.features);
  field("bags", found.bags);
  field("indices", found.indices);
  field("backend", host.backend());
  field("device", host.device());
  field("threads", std::int64_t{host.threads()});
  field("iterations", std::int64_t{found.iterations});
  field("seconds", found.seconds);
  field("ns_per_row", ns_per_row);
  field("gb_per_s", gb_per_s);
  field("max_error", found.check.max_error);
  field("passed", right);
}

void report::print(bool json) const {
  if (json) {
    const auto object_of = [](const fields& entries) {
      nlohmann::ordered_json made;
      for (const auto& entry : entries) {
        std::visit([&](const auto& held) { made[entry.first] = held; }, entry.second);
      }
      return made;
    };
    nlohmann::ordered_json object = object_of(fields_);
    for (const auto& [key, entries] : items_) {
      object[key].push_back(object_of(entries));
    }
    fmt::print("{}\n",
               object.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace));
    return;
  }
  for (const auto& [label, text] : lines_) {
    fmt::print("{:<12}{}\n", label, text);
  }
}

std::string grouped(std::int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string counted(std::int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", grouped(count), count == 1 ? one : many);
}

}  // namespace rowpool::bench
