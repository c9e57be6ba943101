#include <rowpool/io.hpp>

#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

void check_is_the_example(const io::stored_request& request) {
  CHECK(std::get<longs>(request.indices) == longs{4, -1, 1LL << 40});
  CHECK(std::get<ints>(request.offsets) == ints{0, 2, 2, 3});
  CHECK(request.weights == floats{0.5, 1, 2});
  CHECK(request.feature_table_map == longs{1, 0});
  CHECK(request.batch_sizes == longs{1, 0, 1, 1});
  CHECK(request.ranks == 2);
}

TEST_CASE("version 1 of the request format still opens, and a request comes back as it was saved") {
  const scratch folder;
  const io::stored_request old =
      io::load_request(ROWPOOL_TESTS_DIR "/io/request-v1.safetensors").value();
  check_is_the_example(old);
  require_ok(io::save_request(folder / "r", old));
  check_is_the_example(io::load_request(folder / "r").value());
}

TEST_CASE("a request whose tensors do not fit is refused by name") {
  const scratch folder;
  const ints numbers{0, 1, 2, 3};
  const auto tensor = [&](const std::string& name, const longs& shape,
                          const std::string& dtype = "I32") {
    const auto count = static_cast<std::size_t>(shape[0] * (shape.size() > 1 ? shape[1] : 1));
    return io::tensor{name, dtype, shape, std::as_bytes(std::span(numbers).first(count))};
  };
  const auto check_refused = [&](const std::vector<io::tensor>& tensors, std::string_view words) {
    require_ok(io::save_tensors(folder / "r", tensors));
    check_error(io::load_request(folder / "r").status(), errc::bad_file, {folder / "r", words});
  };
  const io::tensor indices = tensor("indices", {3});
  const io::tensor offsets = tensor("offsets", {4});
  check_refused({indices}, "no tensor 'offsets'");
  check_refused({tensor("indices", {3}, "F32"), offsets}, "'indices' is F32 [3]");
  check_refused({indices, tensor("offsets", {2, 2})}, "'offsets' is I32 [2, 2]");
  check_refused({indices, offsets, tensor("weights", {2}, "F32")}, "expected F32 [3]");
  check_refused({indices, offsets, tensor("feature_table_map", {2})}, "3 bags");
  check_refused({indices, offsets, tensor("batch_sizes", {2, 2})}, "add up to 6");
  check_refused({indices, offsets, tensor("batch_sizes", {2, 0})}, "at least one");
  check_refused({indices, offsets, tensor("batch_sizes", {3, 1}), tensor("feature_table_map", {1})},
                "batch_sizes");
  check_invalid(io::save_request(folder / "r", {.weights = {1}}), {"1 weights for 0 indices"});
}

}  // namespace
}  // namespace rowpool::test
