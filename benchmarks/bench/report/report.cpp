#include "benchmarks/bench/report/report.hpp"

#include <cmath>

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

report::fields speed_fields(const measurement& found) {
  const double rate = found.rows_per_second();
  report::fields all{{"iterations", std::int64_t{found.time.iterations}},
                     {"seconds", found.time.p50},
                     {"p50_s", found.time.p50},
                     {"p99_s", found.time.p99},
                     {"ns_per_row", rate > 0 ? 1e9 / rate : 0},
                     {"rows_per_s", rate},
                     {"gb_per_s", found.gigabytes_per_second()}};
  if (found.floor.seconds > 0) {
    all.insert(all.end(), {{"floor", found.floor.method},
                           {"floor_s", found.floor.seconds},
                           {"share_of_floor", found.share_of_floor()}});
  }
  return all;
}

std::vector<std::string> kernels_of(const plan& plan) {
  std::vector<std::string> names;
  for (std::size_t f = 0; f < plan.features().size(); ++f) {
    if (std::string name = detail::describe_kernels(plan, f);
        std::ranges::count(names, name) == 0) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

void report::add_table_sizes(const table_set& tables, const table_flags& flags) {
  std::int64_t ids = 0;
  double bytes = 0;
  for (const auto& [name, rows] : tables.named()) {
    ids += std::min(rows.ids(), detail::int64_max - ids);
    bytes += static_cast<double>(rows.rows) *
             static_cast<double>(row_bytes(requested_layout(flags, rows.layout), rows.width));
  }
  line("tables", fmt::format("{}, {} rows in all, {:.1f} MB", tables.named().size(), grouped(ids),
                             bytes / 1e6));
  field("rows", ids);
  field("table_bytes", bytes);
}

void report::add_request(std::int64_t features, std::int64_t bags, std::int64_t indices) {
  line("request", fmt::format("{}, {}, {}", counted(features, "feature", "features"),
                              counted(bags, "bag", "bags"), counted(indices, "index", "indices")));
  field("features", features);
  field("bags", bags);
  field("indices", indices);
}

void report::add_backend(const backend& device, const std::vector<std::string>& kernels) {
  line("backend", fmt::format("{}, {}", device.name(), device.description()));
  constexpr std::size_t max_shown = 3;
  for (std::size_t i = 0; i < std::min(kernels.size(), max_shown + 1); ++i) {
    line(i == 0 ? "kernel" : "",
         i < max_shown ? kernels[i] : fmt::format("and {} more", kernels.size() - i));
  }
  field("backend", device.name());
  field("device", device.description());
  field("threads", std::int64_t{device.threads()});
  field("kernels", kernels);
}

void report::add_speed(const measurement& found) {
  const timings& time = found.time;
  const double rate = found.rows_per_second();
  const std::string callers =
      time.callers > 1 ? fmt::format(" by each of {} callers", time.callers) : "";
  line("time", time.iterations * time.callers == 1
                   ? duration(time.p50) + ", run once"
                   : fmt::format("p50 {}, p99 {}, of {} calls{}", duration(time.p50),
                                 duration(time.p99), grouped(time.iterations), callers));
  line("speed", fmt::format("{} rows/s, {:.1f} ns a row, {:.1f} GB/s", grouped(std::llround(rate)),
                            rate > 0 ? 1e9 / rate : 0, found.gigabytes_per_second()));
  if (found.floor.seconds > 0) {
    line("floor", fmt::format("{:.0f}% of the speed of {} ({})", 100 * found.share_of_floor(),
                              found.floor.method, duration(found.floor.seconds)));
  }
  std::ranges::move(speed_fields(found), std::back_inserter(fields_));
  field("callers", std::int64_t{time.callers});
}

void report::add_check(const reference::verdict& check, std::string_view judge) {
  const bool right = check.wrong == 0;
  line("check",
       fmt::format(
           "{}: largest error {:.2g} against {}",
           right ? "passed" : fmt::format("FAILED for {}", counted(check.wrong, "value", "values")),
           check.max_error, judge));
  field("max_error", check.max_error);
  field("passed", right);
}

void report::print(bool json) const {
  if (json) {
    const auto object_of = [](const fields& entries) {
      auto made = nlohmann::ordered_json::object();
      for (const auto& entry : entries) {
        std::visit([&](const auto& held) { made[entry.first] = held; }, entry.second);
      }
      return made;
    };
    nlohmann::ordered_json object = nlohmann::ordered_json::parse(start_);
    object.update(object_of(fields_));
    for (const auto& [key, entries] : items_) {
      object[key].push_back(object_of(entries));
    }
    fmt::print("{}\n",
               object.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace));
    return;
  }
  for (const auto& [label, text] : lines_) {
    fmt::print("{:<12}{}\n", label, printable(text));
  }
}

std::string grouped(std::int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string counted(std::int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", grouped(count), count == 1 ? one : many);
}

}  // namespace rowpool::bench
