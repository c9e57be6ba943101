#include <rowpool/live.hpp>

#include "tests/cuda/fixture.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("a captured graph follows swaps and updates, whatever the new table's alignment") {
  gpu on;
  const cudart::stream writing;
  const cuda::executor writer = writing.executor();
  const std::span unaligned = on.put(floats(65, 1));
  const std::span aligned = on.put(floats(64, 2));
  const mutable_table_view first = view(unaligned.data() + 1, 2, 32);
  const live_plan live = make_live_plan(on.exec, {first}).value();
  const bags input{on.put(ints(3000, 1)), on.put(ints{0, 3000})};
  const auto out = on.put(floats(32));
  lookup_options options = on.options(live.plan(), {3000});
  const auto look_up = [&] {
    return pooled_lookup(on.exec, live.plan(), input, view(out.data(), 1, 32), options);
  };
  const graph lookup(on.stream, look_up);
  const auto replayed = [&] {
    lookup.replay();
    return on.read(out);
  };
  CHECK(replayed() == floats(32, 3000));
  require_ok(live.swap(writer, {{0, mutable_table_view(view(aligned.data(), 2, 32))}}));
  CHECK(replayed() == floats(32, 6000));
  const floats threes(32, 3);
  require_ok(live.update(writer, {{0, ints{1}, view(threes.data(), 1, 32)}}));
  CHECK(replayed() == floats(32, 9000));
  require_ok(live.swap(writer, {{0, first}}));
  CHECK(replayed() == floats(32, 3000));

  check_invalid(live.update(writer, {{0, ints{1}, first.slice(0, 1)}}),
                {"rows", "expected host memory"});
  check_invalid(live.settle(portable::executor()), {"made for CUDA device"});
  options.workspace = {};
  check_invalid(look_up(), {"live plan needs"});
}

}  // namespace
}  // namespace rowpool::test
