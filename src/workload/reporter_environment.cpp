#include <charconv>
#include <cstdlib>

#include <rowpool/workload/reporter.hpp>

namespace rowpool::workload {
namespace {

const std::string_view setting_prefix = "FBGEMM_REPORT_INPUT_PARAMS_";

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): only read
  return value != nullptr ? value : "";
}

std::string setting(std::string_view name) {
  return variable(rowpool::detail::concat(setting_prefix, name));
}

/// Leaves `number` alone if the variable is unset or empty.
status read_number(std::string_view name, std::int64_t least, std::int64_t& number) {
  const std::string text = setting(name);
  const char* end = text.data() + text.size();
  const std::from_chars_result read = std::from_chars(text.data(), end, number);
  return text.empty() || (read.ec == std::errc{} && read.ptr == end && number >= least)
             ? status{}
             : rowpool::detail::invalid(setting_prefix, name, " is '", text,
                                        "'; expected a whole number from ", least, " up");
}

}  // namespace

result<reporter_options> reporter_options_from_environment() {
  reporter_options options;
  if (variable("FBGEMM_TBE_REPORT_INPUT_PARAMS") != "1") {
    return options;
  }
  std::int64_t last = -1;
  ROWPOOL_TRY(read_number("INTERVAL", 1, options.interval));
  ROWPOOL_TRY(read_number("ITER_START", 0, options.first_iteration));
  ROWPOOL_TRY(read_number("ITER_END", -1, last));
  if (last >= 0) {
    options.last_iteration = last;
  }
  options.directory = setting("BUCKET");
  options.prefix = setting("PATH_PREFIX");
  options.save_requests = variable("ROWPOOL_REPORT_REQUESTS") == "1";
  return options;
}

}  // namespace rowpool::workload
