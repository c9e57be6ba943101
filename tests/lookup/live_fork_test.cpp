// Live plans in a child of `fork`, which lacks the threads that were reading or writing.

#include <cstdint>
#include <optional>
#include <string>
#include <thread>

#include <rowpool/live.hpp>
#include <rowpool/lookup/detail/host/plan_versions.hpp>

#include "tests/storage/child.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

class served {
 protected:
  [[nodiscard]] float first_value() const {
    floats out(4);
    pooled_lookup(exec, live.plan(), bags{id, named(ints{0, 1})}, view(out.data(), 1, 4))
        .throw_if_error();
    return out[0];
  }
  [[nodiscard]] status copy_row(std::int64_t row) const {
    return live.update(exec, {{0, id, tens().slice(row, 1)}});
  }

  /// What a lookup on another thread would hold.
  void start_reading() {
    reader.emplace(static_cast<detail::host::plan_versions&>(
        *detail::internals::state_of(live.plan())->versions));
  }

  template <class Body>
  static bool holds_in_child(const Body& body) {
    return wait_for_child(start_child([&] {
             alarm(60);
             return body();
           })) == 0;
  }

  cpu::executor exec;
  ints id{0};
  table rows = quantize(tens(), row_format::fp32).value();
  live_plan live = make_live_plan(exec, {rows.mutable_view()}).value();
  std::optional<detail::host::plan_versions::pin> reader;
};

TEST_CASE_METHOD(served, "a child updates its own rows, without waiting for the parent's readers") {
  start_reading();
  CHECK(holds_in_child([&] { return copy_row(1) && copy_row(2) && first_value() == 20; }));
  CHECK(first_value() == 0);
}

TEST_CASE_METHOD(served, "a child that was forked during an update reads, and refuses changes") {
  start_reading();
  status updated;
  std::jthread writer([&] { updated = copy_row(1); });
  // The writer has now published the new row, and waits for the reader.
  while (first_value() != 10) {
    std::this_thread::yield();
  }
  CHECK(holds_in_child([&] {
    return first_value() == 10 && live.tables().size() == 1 &&
           copy_row(2).message().find("fork") != std::string::npos && !live.settle(exec) &&
           !live.swap(exec, {{0, tens()}});
  }));
  reader.reset();
  writer.join();
  require_ok(updated);
}

}  // namespace
}  // namespace rowpool::test
