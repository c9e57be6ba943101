#include <cuda_runtime_api.h>

#include <rowpool/cuda.hpp>

#include "surroundings.hpp"

void look_up_on_device(cudaStream_t stream, const rp::table_view& host_table,
                       rp::index_span indices, rp::index_span offsets, matrix_view out,
                       rp::fault_record* record) {
  const rp::cuda::executor exec(stream);
  const rp::table items = rp::cuda::copy_to_device(exec, host_table).value();
  const rp::plan plan = rp::make_plan(exec, {items.view()}).value();

  rp::pooled_lookup(exec, plan, rp::bags{indices, offsets}, out, {.first_fault = record})
      .throw_if_error();
  cudaStreamSynchronize(stream);
  record->to_status().throw_if_error();  // a record in pinned or managed memory
}
