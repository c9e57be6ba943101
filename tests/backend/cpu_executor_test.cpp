#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("a plan names the kernels of its instruction set") {
  ON_EACH_BACK_END(exec);
  check_mentions(make_plan(exec, {tens()}).value().describe(),
                 {cpu::to_string(exec.instruction_set().value())});
}

TEST_CASE("the best instruction set is chosen, and is the one that an emulated run is meant for") {
  // NOLINTBEGIN(concurrency-mt-unsafe): nothing sets the environment.
  const char* needed = std::getenv("ROWPOOL_TESTS_NEED_ISA");
  const bool capped = std::getenv("ROWPOOL_ISA") != nullptr;
  // NOLINTEND(concurrency-mt-unsafe)
  const cpu::isa chosen = cpu::executor().instruction_set().value();
  CHECK((capped || chosen == supported_sets().back()));
  CHECK((needed == nullptr || cpu::to_string(chosen) == needed));
}

TEST_CASE("an instruction set that the machine lacks is an error that names what it has") {
  const cpu::isa missing = cpu::is_supported(cpu::isa::neon) ? cpu::isa::avx2 : cpu::isa::neon;
  check_error(make_plan(cpu::executor().with_isa(missing), {tens()}).status(), errc::unsupported,
              {cpu::to_string(missing), "portable"});
}

TEST_CASE("only value() and throw_if_error() throw") {
  const result<plan> refused = make_plan(cpu::executor(), {tens()}, {{7}});
  CHECK_THROWS_AS(refused.value(), error);
  CHECK_THROWS_WITH(refused.status().throw_if_error(), refused.status().message());
  CHECK_FALSE(result<int>(status{}).status().ok());
}

TEST_CASE("the CPU needs no workspace") {
  const cpu::executor exec;
  const plan run = make_plan(exec, {tens()}).value();
  CHECK(workspace_bytes(exec, run, {1'000'000, 1000, 8}).value() == 0);
}

}  // namespace
}  // namespace rowpool::test
