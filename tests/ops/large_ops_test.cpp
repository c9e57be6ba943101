// More than 2^31 elements.

#include <rowpool/ops.hpp>

#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

constexpr std::int64_t huge = (std::int64_t{1} << 31) + 64;

/// Zeros that are backed only where they are written.
template <class T>
class lazy {
 public:
  explicit lazy(std::int64_t size)
      : memory_(table::zeros(size, sizeof(T), {row_format::fp8}, {.huge_pages = false}).value()),
        all(reinterpret_cast<T*>(memory_.mutable_view().data), static_cast<std::size_t>(size)) {}

 private:
  table memory_;

 public:
  std::span<T> all;
};

TEST_CASE("a permute and a padding move more than 2^31 elements") {
  cpu::thread_pool pool(2);
  const cpu::executor exec(pool);
  const lazy<std::int8_t> in(huge);
  const lazy<std::int8_t> out(huge);
  in.all.front() = 1;
  in.all[huge - 3] = 2;
  in.all.back() = 3;
  std::vector<std::byte> workspace(static_cast<std::size_t>(ops::workspace_bytes(exec, 2).value()));
  longs lengths(2);
  require_ok(ops::permute_1d_sparse_data(exec, ints{1, 0}, {longs{huge - 2, 2}, in.all},
                                         {lengths, out.all}, {workspace}));
  CHECK(lengths == longs{2, huge - 2});
  CHECK(ints{out.all[1], out.all[2], out.all.back()} == ints{3, 1, 2});
  require_ok(ops::jagged_1d_to_dense(exec, in.all, longs{0, huge - 1, huge},
                                     view(out.all.data(), 2, huge / 2), {}, 9));
  CHECK(ints{out.all[0], out.all[huge / 2], out.all.back()} == ints{1, 3, 9});
}

TEST_CASE("a segment of more than 2^31 entries is summed") {
  cpu::thread_pool pool(2);
  const lazy<std::int32_t> values(huge);
  values.all[huge - 2] = 5;
  values.all.back() = 7;
  ints sums(2);
  require_ok(
      ops::segment_sum_csr(cpu::executor(pool), 1, longs{0, huge - 1, huge}, values.all, sums));
  CHECK(sums == ints{5, 7});
}

}  // namespace
}  // namespace rowpool::test
