// A change of row format on CUDA.

#include <rowpool/cuda.hpp>

#include "kernels/cuda/arguments.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/profiler_range.hpp"
#include "src/cuda/runtime.hpp"

namespace rowpool::detail {
namespace gpu {
namespace {

status queue_conversion(const gpu_traits& device, const convert_job& job, fault_record* record,
                        cudaStream_t stream) {
  ROWPOOL_TRY(clear(stream, record));
  if (job.from.rows == 0) {
    return {};
  }
  const launch_shape shape = gather_shape(device, job.from.rows);
  device_conversion call{
      prepare_feature(job.from, {}), job.to, shape.run, false, false, record, job.clipping()};
  if (job.all_or_nothing && job.may_refuse()) {
    call.check_only = true;
    ROWPOOL_TRY(launch(convert_kernel(), shape.blocks, stream, call));
    call.check_only = false;
    call.skip_after_fault = true;
  }
  return launch(convert_kernel(), shape.blocks, stream, call);
}

/// With no record of the caller's, the only way to report a refused row is to wait for it.
status convert_and_wait(const gpu_traits& device, const convert_job& job, cudaStream_t stream) {
  ROWPOOL_TRY(check_not_capturing(stream, "quantizing without first_fault"));
  const auto memory = allocate_on_device(sizeof(fault_record));
  ROWPOOL_TRY(memory.status());
  ROWPOOL_TRY(
      queue_conversion(device, job, reinterpret_cast<fault_record*>(memory->get()), stream));
  fault_record found;
  ROWPOOL_TRY(copy_and_wait(stream, &found, memory->get(), sizeof found));
  return found.to_status();
}

}  // namespace
}  // namespace gpu

status backend<cuda::executor>::convert(const cuda::executor& exec, const convert_job& job) {
  const gpu::profiler_range range("convert");
  const auto device = gpu::current_device_state();
  ROWPOOL_TRY(device.status());
  const gpu::reach memory{*device, exec.stream()};
  ROWPOOL_TRY(about(memory.check(job.from.with_remap({})), "the source"));
  ROWPOOL_TRY(about(memory.check(job.to.with_remap({})), "the destination"));
  ROWPOOL_TRY(memory.check_registered("first_fault", job.first_fault));
  // A new table is complete when it is returned, for whichever stream reads it.
  const bool waits = !job.all_or_nothing || (job.first_fault == nullptr && job.may_refuse());
  return waits ? gpu::convert_and_wait(device->model, job, exec.stream())
               : gpu::queue_conversion(device->model, job, job.first_fault, exec.stream());
}

}  // namespace rowpool::detail
