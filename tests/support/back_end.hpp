#pragma once

// The executor that the shared tests are compiled for. ON_EACH_BACK_END runs the rest of a test
// case once for each way that it has of doing the same thing.

#if defined(ROWPOOL_TEST_CUDA)

#include "tests/support/mirror.hpp"

namespace rowpool::test {
using back_end = mirror;
}

#define ON_EACH_BACK_END(name)                          \
  const bool spreads_long_bags = GENERATE(true, false); \
  CAPTURE(spreads_long_bags);                           \
  const back_end name { spreads_long_bags }

#else

#include <vector>

#include <rowpool/backend/executors.hpp>

namespace rowpool::test {

using back_end = cpu::executor;

inline std::vector<cpu::isa> supported_sets() {
  std::vector<cpu::isa> supported;
  for (int number = 0; number <= static_cast<int>(cpu::isa::avx512); ++number) {
    if (cpu::is_supported(static_cast<cpu::isa>(number))) {
      supported.push_back(static_cast<cpu::isa>(number));
    }
  }
  return supported;
}

}  // namespace rowpool::test

#define ON_EACH_BACK_END(name)                                             \
  const cpu::isa instruction_set = GENERATE(from_range(supported_sets())); \
  CAPTURE(cpu::to_string(instruction_set));                                \
  const back_end name = back_end().with_isa(instruction_set)

#endif
