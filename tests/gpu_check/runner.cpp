// Runs all test cases or, given Catch2's `--filenames-as-tags "[#a_test],[#b_test]"`, those of some
// files.

#include <exception>
#include <filesystem>
#include <iostream>
#include <utility>

#include "tests/gpu_check/catch2/catch_all.hpp"

namespace rowpool::bare {
namespace {

struct abandoned {};

struct test_case {
  const char* name;
  const char* file;
  void (*body)();
};

struct choice {
  std::size_t taken;
  std::size_t count;
};

struct session {
  std::vector<test_case> tests;
  std::vector<std::string> notes;
  std::vector<choice> choices;
  std::size_t choices_made = 0;
  const char* test = nullptr;
  long checks = 0;
  long failures = 0;

  void fail(const std::string& what) {
    ++failures;
    std::cout << "FAILED: " << test << "\n  " << what << '\n';
    for (const std::string& each : notes) {
      std::cout << "  " << each << '\n';
    }
  }

  void run_once(void (*body)()) {
    choices_made = 0;
    try {
      body();
    } catch (const std::exception& thrown) {
      fail(thrown.what());
    } catch (const abandoned&) {
      // check() has reported it.
    }
  }

  /// Counts like an odometer. Returns false after the last combination.
  bool next_choices() {
    while (!choices.empty() && ++choices.back().taken == choices.back().count) {
      choices.pop_back();
    }
    return !choices.empty();
  }
};

session& current() {
  static session only;
  return only;
}

}  // namespace

bool add_test(const char* name, const char* file, void (*body)()) {
  current().tests.push_back({name, file, body});
  return true;
}

void check(bool holds, bool required, const char* condition, const char* file, int line) {
  ++current().checks;
  if (!holds) {
    current().fail(std::string(file) + ":" + std::to_string(line) + ": " + condition);
    if (required) {
      throw abandoned{};
    }
  }
}

std::size_t choose(std::size_t count) {
  session& run = current();
  if (run.choices_made == run.choices.size()) {
    run.choices.push_back({0, count});
  }
  return run.choices[run.choices_made++].taken;
}

note::note(std::string text) { current().notes.push_back(std::move(text)); }
note::~note() { current().notes.pop_back(); }

}  // namespace rowpool::bare

int main(int argc, char** argv) {
  const std::string tags = argc > 1 ? argv[argc - 1] : "";
  auto& run = rowpool::bare::current();
  for (const auto& [name, file, body] : run.tests) {
    const std::string tag = "[#" + std::filesystem::path(file).stem().string() + "]";
    if (!tags.empty() && tags.find(tag) == std::string::npos) {
      continue;
    }
    run.test = name;
    do {
      run.run_once(body);
    } while (run.next_choices());
  }
  std::cout << run.failures << " failures in " << run.checks << " checks\n";
  return run.failures == 0 && run.checks > 0 ? 0 : 1;
}
