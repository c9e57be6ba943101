#pragma once

// Options of CLI11 that refuse all that they do not fully understand.

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "benchmarks/cli/errors.hpp"

namespace rowpool::bench {

/// An option whose value is one of `names`. `set` receives its position there.
template <class Names, class Set>
CLI::Option* add_choice(CLI::App& app, const std::string& flag, const Names& names, const Set& set,
                        const std::string& help) {
  const std::vector<std::string> choices(std::begin(names), std::end(names));
  const auto choose = [=](const std::string& text) {
    set(static_cast<int>(std::ranges::find(choices, text) - choices.begin()));
  };
  return app.add_option_function<std::string>(flag, choose, help)
      ->check(CLI::IsMember(choices))
      ->type_name("");
}

template <class Enum, class Target, class Names>
CLI::Option* add_enum(CLI::App& app, const std::string& flag, const Names& names, Target& target,
                      const std::string& help) {
  return add_choice(
      app, flag, names, [&target](int position) { target = static_cast<Enum>(position); }, help);
}

template <class Number, class Target>
CLI::Option* add_number(CLI::App& app, const std::string& flag, Target& target, Number least,
                        Number most, const std::string& help) {
  // CLI11 would read 010 as octal.
  const auto set = [=, &target](const std::string& text) {
    Number number{};
    const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (problem != std::errc{} || end != text.data() + text.size() ||
        !(number >= least && number <= most)) {
      refuse("{} is {}; expected a number from {} to {}", flag, text, least, most);
    }
    target = number;
  };
  return app.add_option_function<std::string>(flag, set, help)->type_name("N");
}

/// An empty value, as from an unset shell variable, must not pass for no flag at all.
inline CLI::Option* add_text(CLI::App& app, const std::string& flag, const std::string& kind,
                             std::string& target, const std::string& help) {
  const auto filled = [](const std::string& text) {
    return std::string(text.empty() ? "it is empty" : "");
  };
  return app.add_option(flag, target, help)->check(filled)->type_name(kind);
}

inline CLI::Option* add_file(CLI::App& app, const std::string& flag, std::string& target,
                             const std::string& help) {
  return add_text(app, flag, "FILE", target, help);
}

}  // namespace rowpool::bench
