#include "tests/ops/rig.hpp"

namespace rowpool::test {
namespace {

using namespace ops;

/// Random levels, some of whose segments are cut, and some of whose rows and segments are in no
/// parent.
struct nest {
  std::vector<longs> offsets;
  longs shape;  ///< Of the dense tensor, without its columns.
  std::int64_t rows = 0;
  std::int64_t columns;
  longs row_in;  ///< For each dense position, or -1.

  nest(dice& random, int levels, std::int64_t batch, std::int64_t width)
      : shape{batch}, rows(batch), columns(width) {
    for (int level = 0; level < levels; ++level) {
      offsets.push_back(offsets_of(draw(random, rows, 0, 4), random.between(0, 1)));
      shape.push_back(random.one_in(12) ? 0 : random.between(1, 4));
      rows = offsets.back().back() + random.between(0, 2);
    }
    row_in = from_to(0, batch);
    for (std::size_t level = 0; level < offsets.size(); ++level) {
      longs children;
      for (const std::int64_t parent : row_in) {
        for (std::int64_t i = 0; i < shape[level + 1]; ++i) {
          const bool exists =
              parent >= 0 && at(offsets[level], parent) + i < at(offsets[level], parent + 1);
          children.push_back(exists ? at(offsets[level], parent) + i : -1);
        }
      }
      row_in = children;
    }
  }

  [[nodiscard]] longs to_dense(const longs& values, std::int64_t padding = 0) const {
    longs dense;
    for (std::int64_t i = 0; i < std::ssize(row_in) * columns; ++i) {
      const std::int64_t row = at(row_in, i / columns);
      dense.push_back(row >= 0 ? at(values, row * columns + i % columns) : padding);
    }
    return dense;
  }

  [[nodiscard]] longs to_jagged(const longs& dense) const {
    longs values(static_cast<std::size_t>(rows * columns));
    for (std::int64_t i = 0; i < std::ssize(dense); ++i) {
      if (const std::int64_t row = at(row_in, i / columns); row >= 0) {
        at(values, row * columns + i % columns) = at(dense, i);
      }
    }
    return values;
  }

  template <class T>
  [[nodiscard]] any_mutable_view jagged(std::span<T> values) const {
    return view(values.data(), rows, columns);
  }

  template <class T>
  [[nodiscard]] any_mutable_view dense(std::span<T> values) const {
    any_mutable_view made = view(values.data(), columns);
    made.rank = static_cast<int>(shape.size()) + 1;
    std::int64_t stride = 1;
    for (std::size_t axis = shape.size() + 1; axis-- > 0; stride *= made.shape[axis]) {
      made.shape[axis] = axis < shape.size() ? shape[axis] : columns;
      made.strides[axis] = stride;
    }
    return made;
  }
};

template <class Operation>
longs zip(longs a, const longs& b, Operation operation) {
  std::ranges::transform(a, b, a.begin(), operation);
  return a;
}

template <class T>
void check_nest(ops_rig& on, dice& random, const nest& shape) {
  std::vector<index_span> spans;
  spans.reserve(shape.offsets.size());
  for (const longs& level : shape.offsets) {
    spans.push_back(random.one_in(2) ? index_span(on.put(level)) : on.put(as<int>(level)));
  }
  const jagged_offsets offsets{std::span<const index_span>(spans)};
  const longs x = draw(random, shape.rows * shape.columns, -9, 9);
  const longs incoming = draw(random, std::ssize(x), -9, 9);
  const longs y = draw(random, std::ssize(shape.row_in) * shape.columns, -9, 9);
  const any_view xs = shape.jagged(on.put(as<T>(x)));
  const any_view ys = shape.dense(on.put(as<T>(y)));
  const auto to_x = on.blank<T>(std::ssize(x));
  const auto to_y = on.blank<T>(std::ssize(y));
  const options room = on.room(0);

  on.ok(jagged_to_padded_dense(on.exec, xs, offsets, shape.dense(to_y), room, -3));
  CHECK(whole(to_y) == shape.to_dense(x, -3));
  on.ok(dense_to_jagged(on.exec, ys, offsets, shape.jagged(to_x), room));
  CHECK(whole(to_x) == shape.to_jagged(y));
  CHECK(*room.size == shape.offsets.back().back());
  if constexpr (!std::is_same_v<T, std::int8_t>) {
    on.ok(jagged_dense_elementwise_add(on.exec, xs, offsets, ys, shape.dense(to_y), room));
    CHECK(whole(to_y) == zip(shape.to_dense(x), y, std::plus()));
    on.ok(jagged_dense_elementwise_mul(on.exec, xs, offsets, ys, shape.jagged(to_x), room));
    const longs product = zip(x, shape.to_jagged(y), std::multiplies());
    CHECK(whole(to_x) == product);
    on.ok(jagged_dense_elementwise_add_jagged_output(on.exec, shape.jagged(to_x), offsets, ys,
                                                     shape.jagged(to_x), room));
    CHECK(whole(to_x) == zip(product, shape.to_jagged(y), std::plus()));
    on.ok(jagged_dense_elementwise_mul_backward(on.exec, shape.jagged(on.put(as<T>(incoming))), xs,
                                                offsets, ys, shape.jagged(to_x), shape.dense(to_y),
                                                room));
    CHECK(whole(to_x) == zip(incoming, shape.to_jagged(y), std::multiplies()));
    CHECK(whole(to_y) == shape.to_dense(zip(incoming, x, std::multiplies())));
  }
  on.release();
}

TEST_CASE("jagged operators agree with a plain walk, at every depth and in every type") {
  ON_EACH_OPS_RIG(on);
  dice random(5);
  for (int round = 0; round < 10; ++round) {
    CAPTURE(round);
    const auto any = [&] {
      return nest(random, 1 + round % 5, random.between(0, 4), random.pick({0, 1, 3, 4, 8}));
    };
    check_nest<float>(on, random, any());
    check_nest<float16>(on, random, any());
    check_nest<bfloat16>(on, random, any());
    check_nest<double>(on, random, any());
    check_nest<std::int32_t>(on, random, any());
    check_nest<std::int64_t>(on, random, any());
    check_nest<std::int8_t>(on, random, any());
  }
  for (const int levels : {1, 1, 2}) {
    check_nest<float>(on, random, nest(random, levels, many / 10, 13));
  }
}

TEST_CASE("the 1-D and 2-D forms, and their backwards") {
  ON_EACH_OPS_RIG(on);
  const auto offsets = on.put(ints{0, 1, 4});
  const auto ids = on.blank<std::int64_t>(4);
  on.ok(jagged_1d_to_dense(on.exec, on.put(longs{1, 2, 3, 4}), offsets, view(ids.data(), 2, 2),
                           on.room(), INT64_MAX - 1));
  CHECK(whole(ids) == longs{1, INT64_MAX - 1, 2, 3});

  const auto values = on.matrix(4, 2, {1, 2, 3, 4, 5, 6, 7, 8});
  const auto padded = on.blank<float>(8);
  const auto dense = dense_view(padded.data(), 2, 2, 2);
  on.ok(jagged_2d_to_dense(on.exec, values, offsets, dense, on.room()));
  CHECK(copy_of(padded) == floats{1, 2, 0, 0, 3, 4, 5, 6});
  on.ok(jagged_to_padded_dense_backward(on.exec, dense, offsets, values, on.room()));
  CHECK(copy_of(values) == floats{1, 2, 3, 4, 5, 6, 0, 0});
  on.ok(jagged_to_padded_dense(on.exec, values, {on.put(ints{0, 1, 2}), offsets},
                               dense_view(padded.data(), 2, 2, 1, 2), on.room(), 0.5));
  CHECK(copy_of(padded) == floats{1, 2, 0.5, 0.5, 3, 4, 0.5, 0.5});
  on.ok(dense_to_jagged_backward(on.exec, values, offsets, dense, on.room()));
  CHECK(copy_of(padded) == floats{1, 2, 0, 0, 3, 4, 5, 6});
}

TEST_CASE("bad jagged tensors are refused, and write nothing") {
  ON_EACH_OPS_RIG(on);
  const auto values = on.blank<int>(4);
  const auto padded = on.blank<int>(4);
  const auto dense = view(padded.data(), 2, 2);
  const auto good = on.put(ints{0, 1, 4});
  const auto beyond = on.put(ints{0, 1, 5});
  const options room = on.room();
  on.fails(jagged_1d_to_dense(on.exec, values, beyond, dense, room), errc::bad_offsets,
           {"offsets[2] is 5", "from 1 to 4"});
  on.fails(dense_to_jagged(on.exec, dense, on.put(ints{-1, 1, 4}), values, room), errc::bad_offsets,
           {"offsets[0] is -1"});
  on.fails(jagged_to_padded_dense(on.exec, values, {good, good}, dense_view(padded.data(), 2, 2, 1),
                                  room),
           errc::bad_offsets, {"is 4", "to 2"});
  on.refuses(dense_to_jagged(on.exec, dense, beyond, values, room),
             {"out has 4 rows", "at least 5"});
  on.refuses(jagged_1d_to_dense(on.exec, values, good, view(padded.data(), 1, 4), room),
             {"offsets has 3", "expected 2"});
  on.refuses(jagged_1d_to_dense(on.exec, on.put(floats(4)), good, dense, room),
             {"int32 [2, 2]", "float32 [4]"});
  on.refuses(jagged_1d_to_dense(on.exec, values, good, dense, room, 1L << 31),
             {"padding", "32 bits"});
  on.refuses(jagged_1d_to_dense(on.exec, values, good, dense, room, 0.5), {"padding is 0.5"});
  on.refuses(jagged_1d_to_dense(on.exec, padded, good, dense, room), {"out overlaps values"});
  on.refuses(jagged_to_padded_dense(on.exec, values, {}, dense, room), {"0 levels"});
  on.refuses(
      jagged_1d_to_dense(on.exec, values, good, dense_view(padded.data(), 2, 1L << 62), room),
      {"no possible size"});
  CHECK(whole(values) == longs(4, -77));
  CHECK(whole(padded) == longs(4, -77));
}

}  // namespace
}  // namespace rowpool::test
