#pragma once

// The few macros of Catch2 that the CUDA tests use, for a GPU machine that has neither Catch2 nor a
// network. A failure gives its place and the captured values, but not the values that it compared.

#include <cstddef>
#include <initializer_list>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

namespace rowpool::bare {

/// Returns true, so that it can initialize a constant.
bool add_test(const char* name, const char* file, void (*body)());

/// Throws if a `required` condition fails.
void check(bool holds, bool required, const char* condition, const char* file, int line);

/// Which of `count` values this run of the test case takes. It runs until each combination has.
std::size_t choose(std::size_t count);

template <class T, class... Rest>
T generate(T first, Rest... rest) {
  const std::vector<T> values{first, static_cast<T>(rest)...};
  return values[choose(values.size())];
}

/// Shown with any failure, for as long as it lives.
class note {
 public:
  explicit note(std::string text);
  note(const note&) = delete;
  note& operator=(const note&) = delete;
  ~note();
};

template <class... Values>
std::string describe(const char* names, const Values&... values) {
  std::ostringstream text;
  const auto add = [&]<class T>(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      text << ' ' << static_cast<int>(value);
    } else {
      text << ' ' << value;
    }
  };
  text << names << " :=";
  (add(values), ...);
  return text.str();
}

}  // namespace rowpool::bare

#define BARE_PASTE(a, b) a##b
#define BARE_JOIN(a, b) BARE_PASTE(a, b)
#define BARE_NAME(prefix) BARE_JOIN(prefix, __LINE__)

#define BARE_TEST(name, body)                                                           \
  void body();                                                                          \
  const bool BARE_JOIN(body, _added) = ::rowpool::bare::add_test(name, __FILE__, body); \
  void body()
// Not by line, since a unity build puts several files' tests together.
#define TEST_CASE(name) BARE_TEST(name, BARE_JOIN(test, __COUNTER__))
#define CHECK(...) ::rowpool::bare::check((__VA_ARGS__), false, #__VA_ARGS__, __FILE__, __LINE__)
#define REQUIRE(...) ::rowpool::bare::check((__VA_ARGS__), true, #__VA_ARGS__, __FILE__, __LINE__)
#define GENERATE(...) ::rowpool::bare::generate(__VA_ARGS__)
#define CAPTURE(...)                               \
  const ::rowpool::bare::note BARE_NAME(captured)( \
      ::rowpool::bare::describe(#__VA_ARGS__, __VA_ARGS__))
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a chain of <<.
#define INFO(text) \
  const ::rowpool::bare::note BARE_NAME(noted)((std::ostringstream() << text).str())
// NOLINTEND(bugprone-macro-parentheses)
