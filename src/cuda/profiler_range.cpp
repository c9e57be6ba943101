#include "src/cuda/profiler_range.hpp"

// Some packagings of the toolkit leave these headers out.
#if __has_include(<nvtx3/nvToolsExt.h>)

#include <nvtx3/nvToolsExt.h>

namespace rowpool::detail::gpu {
namespace {

nvtxDomainHandle_t domain() {
  static auto* const only = nvtxDomainCreateA("rowpool");
  return only;
}

}  // namespace

profiler_range::profiler_range(const char* name) {
  nvtxEventAttributes_t event{};
  event.version = NVTX_VERSION;
  event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = name;
  nvtxDomainRangePushEx(domain(), &event);
}

profiler_range::~profiler_range() { nvtxDomainRangePop(domain()); }

}  // namespace rowpool::detail::gpu

#else

rowpool::detail::gpu::profiler_range::profiler_range(const char* /*name*/) {}
rowpool::detail::gpu::profiler_range::~profiler_range() = default;

#endif
