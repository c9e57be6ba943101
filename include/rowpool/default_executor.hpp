#pragma once

// Linking the CMake target rowpool::cpu defines ROWPOOL_HAS_CPU.
#if defined(ROWPOOL_HAS_CPU)
#include <rowpool/cpu.hpp>
#else
#include <rowpool/portable.hpp>
#endif

namespace rowpool {

/// The fastest CPU executor that the program links.
#if defined(ROWPOOL_HAS_CPU)
using default_executor = cpu::executor;
#else
using default_executor = portable::executor;
#endif

}  // namespace rowpool
