// The operators' passes, compiled once with full optimization.

#include <rowpool/backend/executors.hpp>

#include "src/ops_passes.hpp"

namespace rowpool::detail::ops {

#if defined(__x86_64__) && defined(__GNUC__)
/// Without FMA, so that every instruction set gives the same bits. Wider vectors gain little on
/// copies.
struct avx2_target {
  template <class Work>
  [[gnu::target("avx2"), gnu::flatten]] static std::int64_t run(const Work& work) {
    return work();
  }
};
#else
using avx2_target = plain_target;
#endif

template <class Pass>
status backend<cpu::executor>::run(const cpu::executor& exec, const Pass& pass,
                                   fault_record* record) {
  const result<cpu::isa> set = exec.instruction_set();
  ROWPOOL_TRY(set.status());
  return report(*set >= cpu::isa::avx2 ? run_on_host<avx2_target>(pass, exec.tasks())
                                       : run_on_host(pass, exec.tasks()),
                record);
}

#define ROWPOOL_COMPILE(pass)                                                                \
  template ROWPOOL_API status backend<cpu::executor>::run(const cpu::executor&, const pass&, \
                                                          fault_record*);
ROWPOOL_FOR_EACH_PASS(ROWPOOL_COMPILE)

}  // namespace rowpool::detail::ops
