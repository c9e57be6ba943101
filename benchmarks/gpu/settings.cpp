#include "benchmarks/gpu/settings.hpp"

#include <regex.h>

#include <charconv>

#include <rowpool/core/status.hpp>

namespace rowpool::gpu_cases {
namespace {

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw error(errc::invalid_argument, detail::concat(parts...));
}

}  // namespace

std::int64_t parse_number(std::string_view what, std::string_view text, std::int64_t least,
                          std::int64_t most) {
  std::int64_t number = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  if (failure != std::errc{} || end != text.end() || number < least || number > most) {
    refuse(what, " is '", text, "'; expected a number from ", least, " to ", most);
  }
  return number;
}

bool matches(const std::string& pattern, const std::string& name) {
  if (pattern.empty()) {
    return true;
  }
  // The dialect of bash, which chooses the tests with the same pattern.
  regex_t compiled;
  if (regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
    refuse("'", pattern, "' is not a regular expression");
  }
  const bool found = regexec(&compiled, name.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return found;
}

settings parse_settings(std::span<char*> words) {
  settings given;
  given.command = words.size() > 1 ? words[1] : "";
  if (given.command != "time" && given.command != "sweep" && given.command != "card") {
    refuse("the command is '", given.command, "'; expected time, sweep or card");
  }
  for (std::size_t i = 2; i < words.size(); ++i) {
    const std::string_view flag = words[i];
    const auto value = [&]() -> std::string_view {
      if (++i == words.size()) {
        refuse(flag, " needs a value");
      }
      return words[i];
    };
    if (flag == "--batch") {
      given.batch = parse_number(flag, value(), 1, 1 << 20);
    } else if (flag == "--mebibytes") {
      given.mebibytes = parse_number(flag, value(), 1, 1 << 20);
    } else if (flag == "--iterations") {
      given.iterations = parse_number(flag, value(), 1, 10000);
    } else if (flag == "--skip") {
      given.skip = parse_number(flag, value(), 0, 1 << 20);
    } else if (flag == "--only") {
      given.only = value();
    } else if (flag == "--vary") {
      given.varied.emplace_back(value());
    } else if (flag == "--json") {
      given.json_file = value();
    } else if (flag == "--list") {
      given.lists = true;
    } else if (flag == "--hide-times") {
      given.hides_times = true;
    } else {
      refuse("unknown flag '", flag,
             "'; expected --batch, --mebibytes, --iterations, --only, --vary, --json, --skip, "
             "--list or --hide-times");
    }
  }
  return given;
}

}  // namespace rowpool::gpu_cases
