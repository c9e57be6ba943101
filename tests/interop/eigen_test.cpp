#include <rowpool/interop/eigen.hpp>
#include <rowpool/ops/views.hpp>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

template <class T>
using row_major = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// What has gaps must not pass for an array.
static_assert(std::is_convertible_v<Eigen::VectorXi, index_span>);
static_assert(!std::is_convertible_v<decltype(row_major<int>().col(0)), index_span>);
static_assert(!std::is_convertible_v<Eigen::MatrixXi, index_span>);
static_assert(!std::is_convertible_v<Eigen::MatrixXf&, ops::any_view>);

TEST_CASE("a lookup reads a block of one Eigen matrix and writes a block of another") {
  row_major<Eigen::half> wide = row_major<Eigen::half>::Zero(5, 7);
  const auto values = view(reinterpret_cast<const float*>(tens().data), 5, 4);
  wide.middleCols(2, 4) = to_eigen(values).value().cast<Eigen::half>();
  const cpu::executor exec;
  const plan run =
      make_plan(exec, {from_eigen(std::as_const(wide).middleCols(2, 4)).value()}).value();
  CHECK(run.tables()[0].layout.format == row_format::fp16);

  const Eigen::Matrix<int, 3, 2> ids{{9, 1}, {9, 3}, {9, 4}};
  const Eigen::Vector3i offsets(0, 2, 3);
  // A column-major matrix with a sample in each column.
  Eigen::MatrixXf out = Eigen::MatrixXf::Constant(6, 2, -1);
  require_ok(pooled_lookup(exec, run, bags{span_from_eigen(ids.col(1)).value(), offsets},
                           from_eigen(out.middleRows(1, 4).transpose()).value()));
  CHECK(floats(out.data(), out.data() + 12) ==
        floats{-1, 40, 42, 44, 46, -1, -1, 40, 41, 42, 43, -1});
}

TEST_CASE("maps, references and single rows or columns are viewed in place") {
  floats memory(12);
  Eigen::Map<row_major<float>, 0, Eigen::OuterStride<>> map(memory.data(), 3, 2, {4});
  CHECK(&from_eigen(map).value()(2, 1) == &memory[9]);
  CHECK(&from_eigen(Eigen::Ref<row_major<float>>(map)).value()(2, 1) == &memory[9]);
  CHECK(&from_eigen(map.col(1)).value()(2, 0) == &memory[9]);
  CHECK(&from_eigen(Eigen::VectorXf::Map(memory.data(), 12)).value()(9, 0) == &memory[9]);
  CHECK(span_from_eigen(map.row(2)).value().data() == &memory[8]);
  to_eigen(view(memory.data(), 3, 2, 4)).value().setOnes();
  CHECK(memory == floats{1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0});
}

TEST_CASE("an Eigen layout that cannot be viewed is refused, with the way out") {
  Eigen::MatrixXf columns(3, 2);
  check_invalid(from_eigen(columns).status(), {"3 x 2", "3 values apart", "RowMajor", "transpose"});
  check_invalid(from_eigen(columns.row(0)).status(), {"1 x 2"});
  check_invalid(span_from_eigen(columns.row(0)).status(), {"3 apart"});
  check_invalid(span_from_eigen(columns.transpose()).status(), {"2 x 3"});
  check_invalid(to_eigen(view(columns.data() + 4, 3, 2, -2)).status(), {"strides -2 and 1"});
}

}  // namespace
}  // namespace rowpool::test
