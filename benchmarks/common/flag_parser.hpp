#pragma once

// The command-line parser of all benchmark programs. It wraps CLI11, so that only flag_parser.cpp
// pays for compiling that library.

#include <charconv>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "src/logs/errors.hpp"

namespace CLI {
class App;
}  // namespace CLI

namespace rowpool::bench {

enum exit_code : int { passed = 0, check_failed = 1, bad_input = 2, system_failed = 3 };

/// The flags of a program, or of one of its commands. Copies share them. The variables that flags
/// write to must last until `parse` has returned.
class flag_parser {
 public:
  using setter = std::function<void(const std::string& value)>;

  /// An empty `program` is the name that the program was started by.
  explicit flag_parser(const std::string& purpose, const std::string& program = "");

  /// Adds a command, of which a command line may name one, and returns its parser.
  flag_parser add_command(const std::string& name, const std::string& purpose);
  void add_version(const std::string& version);
  void set_footer(const std::string& text);
  /// Lists the flags that are added from now on under `title` in the help.
  void start_group(const std::string& title);

  /// Adds a flag that takes no value.
  void add_switch(const std::string& flag, bool& target, const std::string& help);
  /// Adds a flag that takes one value, which the help calls `kind`.
  void add_value(const std::string& flag, const std::string& kind, const setter& set,
                 const std::string& help);
  /// Adds a flag that may be repeated, and calls `set` for each value.
  void add_repeated(const std::string& flag, const std::string& kind, const setter& set,
                    const std::string& help);
  /// Adds a flag that refuses an empty value, which an unset shell variable would give.
  void add_text(const std::string& flag, const std::string& kind, std::string& target,
                const std::string& help);
  void add_file(const std::string& flag, std::string& target, const std::string& help) {
    add_text(flag, "FILE", target, help);
  }
  /// Adds a flag that names an existing folder. If it is repeated, the last value counts.
  void add_folder(const std::string& flag, std::string& target, const std::string& help);
  /// Adds a flag whose value is one of `names`. `set` receives its position there.
  void add_choice(const std::string& flag, const std::vector<std::string>& names,
                  const std::function<void(int)>& set, const std::string& help);

  template <class Enum, class Target, class Names>
  void add_enum(const std::string& flag, const Names& names, Target& target,
                const std::string& help) {
    const auto set = [&target](int position) { target = static_cast<Enum>(position); };
    add_choice(flag, std::vector<std::string>(std::begin(names), std::end(names)), set, help);
  }

  template <class Number, class Target>
  void add_number(const std::string& flag, Target& target, Number min, Number max,
                  const std::string& help) {
    const auto set = [=, &target](const std::string& text) {
      target = read_number(flag, text, min, max);
    };
    add_value(flag, "N", set, help);
  }

  /// Adds a flag whose value is numbers with commas between them.
  template <class Number>
  void add_list(const std::string& flag, std::vector<Number>& target,
                std::type_identity_t<Number> min, std::type_identity_t<Number> max,
                const std::string& help) {
    const auto set = [=, &target](std::string_view text) {
      for (std::size_t start = 0; start <= text.size();) {
        const std::string_view item = text.substr(start, text.find(',', start) - start);
        target.push_back(read_number(flag, item, min, max));
        start += item.size() + 1;
      }
    };
    add_value(flag, "N,...", set, help);
  }

  /// Refuses each of `flags` unless `needed` is given too.
  void require(std::initializer_list<const char*> flags, const char* needed);
  /// Refuses any of `some` together with any of `others`. Flags that the parser lacks are skipped.
  void exclude(std::initializer_list<const char*> some, std::initializer_list<const char*> others);

  /// Sets the flags' variables. Returns false if the command line only asked for the help or the
  /// version, which it then prints unless it is `quiet`. Throws `error` for bad input.
  bool parse(int argc, char** argv, bool quiet = false);

  /// Whether the parsed command line named this command.
  [[nodiscard]] bool was_chosen() const;
  /// The names of this parser's flags that the parsed command line had.
  [[nodiscard]] std::vector<std::string> flags_given() const;

 private:
  explicit flag_parser(std::shared_ptr<CLI::App> app) : app_(std::move(app)) {}

  /// Reads a decimal number, where CLI11 would take 010 for octal.
  template <class Number>
  static Number read_number(const std::string& flag, std::string_view text, Number min,
                            Number max) {
    Number number{};
    const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (problem != std::errc{} || end != text.data() + text.size() ||
        !(number >= min && number <= max)) {
      refuse("{} is {}; expected a number from {} to {}", flag, text, min, max);
    }
    return number;
  }

  std::shared_ptr<CLI::App> app_;
};

}  // namespace rowpool::bench
