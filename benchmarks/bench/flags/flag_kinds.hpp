#pragma once

// Options of CLI11 that refuse all that they do not fully understand.

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "benchmarks/bench/flags/options.hpp"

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

/// CLI11 would read 010 as octal.
template <class Number>
Number read_number(const std::string& flag, std::string_view text, Number least, Number most) {
  Number number{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem != std::errc{} || end != text.data() + text.size() ||
      !(number >= least && number <= most)) {
    refuse("{} is {}; expected a number from {} to {}", flag, text, least, most);
  }
  return number;
}

template <class Number, class Target>
CLI::Option* add_number(CLI::App& app, const std::string& flag, Target& target, Number least,
                        Number most, const std::string& help) {
  CLI::callback_t set = [=, &target](const CLI::results_t& given) {
    target = read_number(flag, given.at(0), least, most);
    return true;
  };
  return app.add_option(flag, std::move(set), help)->type_name("N");
}

/// Numbers with commas between them.
template <class Number>
CLI::Option* add_list(CLI::App& app, const std::string& flag, listed<Number>& target,
                      std::type_identity_t<Number> least, std::type_identity_t<Number> most,
                      const std::string& help) {
  CLI::callback_t set = [=, &target](const CLI::results_t& given) {
    const std::string& text = given.at(0);
    for (std::size_t start = 0; start <= text.size();) {
      const std::size_t end = std::min(text.find(',', start), text.size());
      target.values.push_back(
          read_number(flag, std::string_view(text).substr(start, end - start), least, most));
      start = end + 1;
    }
    return true;
  };
  return app.add_option(flag, std::move(set), help)->type_name("N,...");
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
