#include <rowpool/interop/dlpack.hpp>
#include <rowpool/interop/eigen.hpp>

#include "surroundings.hpp"

void adapt(const rp::cpu::executor& exec, const DLManagedTensor* weights,
           const rp::request& request, Eigen::Index batch) {
  const auto items = rp::from_dlpack<const float, 2>(weights->dl_tensor).value();
  const rp::plan plan = rp::make_plan(exec, {items}).value();

  Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> input(batch,
                                                                              13 + plan.width());
  rp::pooled_lookup(exec, plan, request, rp::from_eigen(input.rightCols(plan.width())).value())
      .throw_if_error();
}
