#pragma once

// Operators on the back end that the tests are compiled for. On the CPU, each test runs on the
// calling thread and on a pool.

#include <rowpool/ops.hpp>

#include "tests/train/rig.hpp"

#if defined(ROWPOOL_TEST_CUDA)
#define ON_EACH_OPS_RIG(name) ops_rig name
#else
#define ON_EACH_OPS_RIG(name)        \
  cpu::thread_pool three_threads(3); \
  ops_rig name(GENERATE(false, true) ? cpu::executor(three_threads) : cpu::executor())
#endif

namespace rowpool::test {

class ops_rig : public rig {
 public:
  using rig::rig;

  /// With the record, a place for the size, and a dirty workspace.
  ops::options room(std::int64_t entries = 100) {
    const auto bytes = static_cast<std::size_t>(ops::workspace_bytes(exec, entries).value());
    return {put(std::vector(bytes, std::byte{0xEE})), record(), put_one<std::int64_t>(-1)};
  }

  ops::options measuring(std::int64_t entries = 100) {
    ops::options made = room(entries);
    made.measure_only = true;
    return made;
  }

  /// An output that no operator would leave as it is.
  template <class T>
  std::span<T> blank(std::int64_t size) {
    const std::conditional_t<std::is_integral_v<T>, int, float> mark = -77;
    return put(std::vector<T>(static_cast<std::size_t>(size), static_cast<T>(mark)));
  }

  void ok(const status& queued) const { require_ok(settle(queued)); }

  void fails(const status& queued, errc code, std::initializer_list<std::string_view> words) const {
    check_error(settle(queued), code, words);
  }
  void refuses(const status& queued, std::initializer_list<std::string_view> words) const {
    fails(queued, errc::invalid_argument, words);
  }
};

template <class T, class From>
std::vector<T> as(const std::vector<From>& values) {
  std::vector<T> made(values.size());
  std::ranges::transform(values, made.begin(), [](From each) {
    if constexpr (std::is_arithmetic_v<T> && std::is_arithmetic_v<From>) {
      return static_cast<T>(each);
    } else {
      return static_cast<T>(static_cast<float>(each));
    }
  });
  return made;
}

/// Whole numbers are exact in every type, so results can be compared as these.
template <class T>
longs whole(std::span<T> values) {
  return as<std::int64_t>(copy_of(values));
}

inline longs draw(dice& random, std::int64_t count, std::int64_t low, std::int64_t high) {
  longs values(static_cast<std::size_t>(count));
  std::ranges::generate(values, [&] { return random.between(low, high); });
  return values;
}

/// Many are 0, and a few are long.
inline longs draw_lengths(dice& random, std::int64_t count) {
  longs lengths(static_cast<std::size_t>(count));
  std::ranges::generate(lengths, [&] {
    return random.one_in(3) ? 0 : random.between(0, random.one_in(50) ? 300 : 6);
  });
  return lengths;
}

inline longs offsets_of(const longs& lengths, std::int64_t first = 0) {
  longs offsets = {first};
  for (const std::int64_t length : lengths) {
    offsets.push_back(offsets.back() + length);
  }
  return offsets;
}

inline std::int64_t& at(longs& values, std::int64_t i) {
  return values.at(static_cast<std::size_t>(i));
}
inline std::int64_t at(const longs& values, std::int64_t i) {
  return values.at(static_cast<std::size_t>(i));
}

/// Enough for the CPU to divide the work. The device's interpreter does with less.
#if defined(ROWPOOL_TEST_CUDA)
inline constexpr std::int64_t many = 3000;
#else
inline constexpr std::int64_t many = 40'000;
#endif

}  // namespace rowpool::test
