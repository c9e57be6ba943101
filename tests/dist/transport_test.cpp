#include "tests/dist/all_to_all.hpp"
#include "tests/dist/rig.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("MPI carries messages in parts of the least size, beside the caller's own") {
  const auto link =
      dist::make_mpi_transport(MPI_COMM_WORLD, {.message_bytes = 1000 + world_rank()}).value();
  CHECK(link->rank() == world_rank());
  CHECK(link->ranks() == world_ranks());
  int callers = 0;
  MPI_Request waiting = MPI_REQUEST_NULL;
  MPI_Irecv(&callers, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &waiting);

  all_to_all messages(*link, 30'000);
  std::vector<std::byte> received(messages.expected.size());
  // Destroying the transfer waits for it.
  require_ok(link->start(messages.between(messages.sent.data(), received.data(), false)).status());
  CHECK(received == messages.expected);

  const int own = 42;
  MPI_Send(&own, 1, MPI_INT, world_rank(), 0, MPI_COMM_WORLD);
  MPI_Wait(&waiting, MPI_STATUS_IGNORE);
  CHECK(callers == own);
}

TEST_CASE("MPI's transport refuses what it cannot use") {
  check_invalid(dist::make_mpi_transport(MPI_COMM_NULL).status(), {"null"});
  check_same_error(
      dist::make_mpi_transport(MPI_COMM_WORLD, {.message_bytes = world_rank()}).status(),
      errc::invalid_argument, {"message_bytes is 0"});
}

TEST_CASE("a message of more than 2^31 bytes arrives whole", "[.large]") {
  constexpr std::int64_t bytes = (std::int64_t{1} << 31) + 4099;
  const auto link =
      dist::make_mpi_transport(MPI_COMM_WORLD, {.message_bytes = detail::int64_max}).value();
  const detail::shared_bytes memory = detail::allocate_on_host(bytes, true).value();
  const std::array marked{std::int64_t{0}, bytes - 4100, bytes - 4099, bytes - 1};
  dist::exchange one;
  (world_rank() == 0 ? one.sends : one.receives).push_back({1 - world_rank(), memory.get(), bytes});
  for (const std::int64_t place : marked) {
    memory.get()[place] = static_cast<std::byte>(world_rank() == 0 ? place % 200 + 1 : 0);
  }
  require_ok(link->start(one).value()->wait());
  for (const std::int64_t place : marked) {
    CHECK(memory.get()[place] == static_cast<std::byte>(place % 200 + 1));
  }
}

}  // namespace
}  // namespace rowpool::test
