#pragma once

// Catch2, in version 2 or 3, and what all tests share.

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <limits>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/rowpool.hpp>

#include "tests/support/back_end.hpp"

namespace rowpool::test {

using floats = std::vector<float>;
using ints = std::vector<std::int32_t>;
using longs = std::vector<std::int64_t>;

inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float infinity = std::numeric_limits<float>::infinity();

/// How many of its `usual` seeds a random test takes. Runs under a sanitizer or an emulator set
/// ROWPOOL_TESTS_PERCENT to take a share of them, though never fewer than four.
inline std::uint64_t seeds_of(std::uint64_t usual) {
  const char* percent = std::getenv("ROWPOOL_TESTS_PERCENT");  // NOLINT(concurrency-mt-unsafe)
  const std::uint64_t share = percent != nullptr ? usual * std::stoull(percent) / 100 : usual;
  return std::max(share, std::min<std::uint64_t>(usual, 4));
}

/// Lets `bags` borrow a temporary, which lasts to the end of the full expression.
template <class T>
const T& named(const T& temporary) {
  return temporary;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

inline void require_ok(const status& outcome) {
  INFO(outcome.message());
  REQUIRE(outcome.ok());
}

inline void check_mentions(std::string_view message,
                           std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    INFO("'" << message << "' should mention '" << word << "'");
    CHECK(message.find(word) != std::string_view::npos);
  }
}

/// Checks that a call failed with `code`, and that its message has each of `words`.
inline void check_error(const status& outcome, errc code,
                        std::initializer_list<std::string_view> words) {
  INFO(outcome.message());
  CHECK(outcome.code() == code);
  check_mentions(outcome.message(), words);
}

inline void check_invalid(const status& outcome, std::initializer_list<std::string_view> words) {
  check_error(outcome, errc::invalid_argument, words);
}

/// A pooled lookup that must succeed, into an output that starts as NaN.
template <class T = float, class Executor>
std::vector<T> pooled(const Executor& exec, const plan& run, const request& input,
                      std::int64_t batch, const lookup_options& options = {}) {
  std::vector<T> out(static_cast<std::size_t>(batch * run.width()), T(nan));
  require_ok(pooled_lookup(exec, run, input, view(out.data(), batch, run.width()), options));
  return out;
}

inline longs from_to(std::int64_t first, std::int64_t end) {
  longs values(static_cast<std::size_t>(end - first));
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline longs values_of(const index_span& given) {
  longs values;
  for (std::int64_t i = 0; i < given.size(); ++i) {
    values.push_back(given[i]);
  }
  return values;
}

}  // namespace rowpool::test
