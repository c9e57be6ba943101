#include "src/cpu/processor.hpp"

#include <unistd.h>

namespace rowpool::detail {

host::processor this_processor() {
  host::processor found;
#if defined(_SC_LEVEL2_CACHE_SIZE)
  if (const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) {
    found.l2_bytes = bytes;
  }
#endif
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Zen 3. On Zen 2 and Ice Lake, a burst only delays the kernel behind it.
  found.bursts = __builtin_cpu_is("amdfam19h") && !__builtin_cpu_supports("avx512f");
#endif
  return found;
}

}  // namespace rowpool::detail
