// FBGEMM's operators, recorded by make_ops.py.

#include <cmath>

#include <rowpool/io.hpp>

#include "src/harness/named_ops.hpp"
#include "tests/ops/rig.hpp"

namespace rowpool::test {
namespace {

bool agrees(const ops::any_view& ours, const io::tensor& theirs) {
  if (theirs.dtype != "F32") {
    return std::equal(theirs.bytes.begin(), theirs.bytes.end(), ours.data);
  }
  const std::span expected(reinterpret_cast<const float*>(theirs.bytes.data()),
                           theirs.bytes.size() / sizeof(float));
  return std::equal(expected.begin(), expected.end(), reinterpret_cast<const float*>(ours.data),
                    [](float a, float b) { return std::abs(a - b) <= 1e-6F; });
}

TEST_CASE("every operator that FBGEMM has on the CPU gives its results") {
  ON_EACH_OPS_RIG(on);
  const auto file = io::safetensors_file::open(ROWPOOL_TESTS_DIR "/golden/ops.safetensors").value();
  int cases = 0;
  for (const io::tensor& numbers : file.tensors()) {
    if (!numbers.name.ends_with("/numbers")) {
      continue;
    }
    const std::string stem = numbers.name.substr(0, numbers.name.rfind('/'));
    CAPTURE(stem);
    const auto recorded = [&](const char* role, std::size_t i) {
      return file.find(detail::concat(stem, "/", role, i));
    };
    const auto* first = reinterpret_cast<const std::int64_t*>(numbers.bytes.data());
    bench::op_arguments given{
        {}, {}, {first, first + numbers.shape[0]}, on.room(), on.put(longs(200))};
    while (const io::tensor* in = recorded("in", given.in.size())) {
      given.in.emplace_back(bench::tensor_of(
          in->dtype, on.put(std::vector(in->bytes.begin(), in->bytes.end())).data(), in->shape));
    }
    while (const io::tensor* out = recorded("out", given.out.size())) {
      given.out.push_back(bench::tensor_of(
          out->dtype, on.put(std::vector(out->bytes.size(), std::byte{0xEE})).data(), out->shape));
    }
    on.ok(bench::bind_op(on.exec, stem.substr(stem.find('/') + 1), given)());
    for (std::size_t i = 0; i < given.out.size(); ++i) {
      CAPTURE(i);
      CHECK(agrees(given.out[i], *recorded("out", i)));
    }
    ++cases;
  }
  CHECK(cases == 45);
}

}  // namespace
}  // namespace rowpool::test
