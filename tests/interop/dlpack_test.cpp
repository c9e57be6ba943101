#include <functional>

#include <rowpool/interop/dlpack.hpp>

#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("a view goes through DLPack and back, and its owner lives as long as the tensor") {
  auto memory = std::make_shared<std::vector<bfloat16>>(12);
  const std::weak_ptr<std::vector<bfloat16>> watched = memory;
  const auto values = view(memory->data(), 3, 2, 4);
  dlpack_tensor sent = to_dlpack(values, {kDLCPU, 0}, std::move(memory));
  CHECK(sent->dl_tensor.dtype.code == kDLBfloat);
  CHECK(sent->dl_tensor.dtype.bits == 16);
  const auto back = from_dlpack<const bfloat16, 2>(sent->dl_tensor).value();
  CHECK(&back(2, 1) == &values(2, 1));
  CHECK(table_view(back).row_stride == 8);
  CHECK(!watched.expired());
  DLManagedTensor* consumed = sent.release();
  consumed->deleter(consumed);
  CHECK(watched.expired());
}

TEST_CASE("a DLPack tensor may have an offset, no strides, or any stride on a single entry") {
  longs memory = from_to(0, 8);
  longs shape{2, 3};
  DLTensor given{memory.data(), {kDLCUDAHost, 0}, 2, {kDLInt, 64, 1}, shape.data(), nullptr, 16};
  CHECK(from_dlpack<std::int64_t, 2>(given).value()(1, 2) == 7);
  longs strides{3, 99};
  shape[1] = 1;
  given.strides = strides.data();
  const auto column = from_dlpack<std::int64_t, 2>(given, {kDLCUDA, 3}).value();
  CHECK(column(1, 0) == 5);
  CHECK(column.strides[1] == 1);
}

TEST_CASE("a DLPack tensor that does not fit is refused by its cause") {
  floats memory(8);
  const auto check = [&](std::string_view words, const std::function<void(DLTensor&)>& spoil,
                         DLDevice reader = {kDLCPU, 0}) {
    const dlpack_tensor given = to_dlpack(view(memory.data(), 2, 4));
    spoil(given->dl_tensor);
    check_invalid(from_dlpack<float, 2>(given->dl_tensor, reader).status(), {"DLPack", words});
  };
  check("it is float64; expected float32", [](DLTensor& t) { t.dtype.bits = 64; });
  check("float32 x 4", [](DLTensor& t) { t.dtype.lanes = 4; });
  check("1 dimensions; expected 2", [](DLTensor& t) { t.ndim = 1; });
  check("on device 1 of CUDA", [](DLTensor& t) { t.device = {kDLCUDA, 1}; });
  check("device 0 of CUDA can use", [](DLTensor& t) { t.device = {kDLCUDA, 1}; }, {kDLCUDA, 0});
  check("on the CPU", [](DLTensor& /*unchanged*/) {}, {kDLCUDA, 0});
  check("of type 10", [](DLTensor& t) { t.device = {kDLROCM, 0}; }, {kDLROCM, 0});
  check("stride 2", [](DLTensor& t) { t.strides[1] = 2; });
  check("-2 entries", [](DLTensor& t) { t.shape[0] = -2; });
  check("no memory could hold", [](DLTensor& t) { t.strides[0] = -detail::int64_max - 1; });
  check("not aligned", [](DLTensor& t) { t.byte_offset = 2; });
  check("null", [](DLTensor& t) { t.data = nullptr; });
}

}  // namespace
}  // namespace rowpool::test
