// A change of row format on CUDA.

#include <rowpool/backend/cuda_executor.hpp>
#include <rowpool/backend/detail/wait_for_fault.hpp>
#include <rowpool/tables/detail/convert_job.hpp>

#include "kernels/cuda/arguments.hpp"
#include "src/cuda/jobs.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/profiler_range.hpp"
#include "src/cuda/runtime.hpp"

namespace rowpool::detail::gpu {
namespace {

status queue_conversion(const gpu_traits& device, const convert_job& job, fault_record* record,
                        cudaStream_t stream) {
  ROWPOOL_TRY(clear(stream, record));
  if (job.from.rows == 0) {
    return {};
  }
  const launch_shape shape = conversion_shape(device, job.from.rows);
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

}  // namespace

status queue_job(cudaStream_t stream, const convert_job& job) {
  const profiler_range range("convert");
  const auto device = current_device_state();
  ROWPOOL_TRY(device.status());
  const reach memory{*device, stream};
  ROWPOOL_TRY(about(check_table_reach(memory, job.from.with_remap({})), "the source"));
  ROWPOOL_TRY(about(check_table_reach(memory, job.to.with_remap({})), "the destination"));
  ROWPOOL_TRY(memory.check_registered("first_fault", job.first_fault));
  const auto queue = [&](fault_record* record) {
    return queue_conversion(device->traits, job, record, stream);
  };
  // A new table is complete when it is returned, for whichever stream reads it.
  if (job.all_or_nothing && (job.first_fault != nullptr || !job.may_refuse())) {
    return queue(job.first_fault);
  }
  ROWPOOL_TRY(check_not_capturing(stream, "quantizing without first_fault"));
  return wait_for_fault(device_of(cuda::executor(stream)), queue);
}

}  // namespace rowpool::detail::gpu
