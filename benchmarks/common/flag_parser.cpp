#include "benchmarks/common/flag_parser.hpp"

#include <algorithm>

#include <CLI/CLI.hpp>

namespace rowpool::bench {

flag_parser::flag_parser(const std::string& purpose, const std::string& program)
    : app_(std::make_shared<CLI::App>(purpose, program)) {}

flag_parser flag_parser::add_command(const std::string& name, const std::string& purpose) {
  app_->require_subcommand(0, 1);
  return flag_parser(std::shared_ptr<CLI::App>(app_, app_->add_subcommand(name, purpose)));
}

void flag_parser::add_version(const std::string& version) {
  app_->set_version_flag("--version", version);
}

void flag_parser::set_footer(const std::string& text) { app_->footer(text); }

void flag_parser::start_group(const std::string& title) { app_->option_defaults()->group(title); }

void flag_parser::add_switch(const std::string& flag, bool& target, const std::string& help) {
  app_->add_flag(flag, target, help);
}

void flag_parser::add_value(const std::string& flag, const std::string& kind, const setter& set,
                            const std::string& help) {
  app_->add_option_function<std::string>(flag, set, help)->type_name(kind);
}

void flag_parser::add_repeated(const std::string& flag, const std::string& kind, const setter& set,
                               const std::string& help) {
  const auto set_each = [set](const std::vector<std::string>& values) {
    std::ranges::for_each(values, set);
  };
  app_->add_option_function<std::vector<std::string>>(flag, set_each, help)->type_name(kind);
}

void flag_parser::add_text(const std::string& flag, const std::string& kind, std::string& target,
                           const std::string& help) {
  const auto refuse_empty = [](const std::string& text) {
    return std::string(text.empty() ? "it is empty" : "");
  };
  app_->add_option(flag, target, help)->check(refuse_empty)->type_name(kind);
}

void flag_parser::add_folder(const std::string& flag, std::string& target,
                             const std::string& help) {
  app_->add_option(flag, target, help)
      ->check(CLI::ExistingDirectory)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void flag_parser::add_choice(const std::string& flag, const std::vector<std::string>& names,
                             const std::function<void(int)>& set, const std::string& help) {
  const auto choose = [=](const std::string& text) {
    set(static_cast<int>(std::ranges::find(names, text) - names.begin()));
  };
  app_->add_option_function<std::string>(flag, choose, help)
      ->check(CLI::IsMember(names))
      ->type_name("");
}

void flag_parser::require(std::initializer_list<const char*> flags, const char* needed) {
  for (const char* flag : flags) {
    app_->get_option(flag)->needs(app_->get_option(needed));
  }
}

void flag_parser::exclude(std::initializer_list<const char*> some,
                          std::initializer_list<const char*> others) {
  for (const char* one : some) {
    for (const char* other : others) {
      if (app_->get_option_no_throw(one) != nullptr &&
          app_->get_option_no_throw(other) != nullptr) {
        app_->get_option(one)->excludes(other);
      }
    }
  }
}

bool flag_parser::parse(int argc, char** argv, bool quiet) {
  try {
    app_->parse(argc, argv);
    return true;
  } catch (const CLI::Success& request) {
    if (!quiet) {
      app_->exit(request);
    }
    return false;
  } catch (const CLI::ParseError& mistake) {
    refuse("{} (see --help)", mistake.what());
  }
}

bool flag_parser::was_chosen() const { return app_->parsed(); }

std::vector<std::string> flag_parser::flags_given() const {
  std::vector<std::string> names;
  for (const CLI::Option* flag : app_->parse_order()) {
    names.push_back(flag->get_name());
  }
  return names;
}

}  // namespace rowpool::bench
