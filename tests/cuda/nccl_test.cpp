// The NCCL transport on NCCL itself, with a thread for each GPU.

#include <future>

#include <rowpool/dist/nccl.hpp>

#include "benchmarks/cuda/device.hpp"
#include "tests/dist/all_to_all.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

/// Has an exchange of the host's and one of the device's under way at once.
bool exchanges_arrive(ncclComm_t group, int number, int ranks) {
  device::require(cudaSetDevice(number));
  const auto link = dist::make_nccl_transport(group).value();
  const device::stream queue;
  all_to_all small(*link, 100);
  const all_to_all large(*link, 5'000'000);
  std::vector<std::byte> on_host(small.expected.size());
  const device::array from(queue, large.sent);
  const device::array<std::byte> to(std::ssize(large.expected));
  const auto first = link->start(small.between(small.sent.data(), on_host.data(), false)).value();
  const auto second = link->start(large.between(from.data(), to.data(), true)).value();
  second->wait().throw_if_error();
  first->wait().throw_if_error();
  return link->rank() == number && link->ranks() == ranks && on_host == small.expected &&
         to.read(queue) == large.expected;
}

TEST_CASE("NCCL carries the messages of the host and of the device between all GPUs") {
  int devices = 0;
  device::require(cudaGetDeviceCount(&devices));
  std::vector<ncclComm_t> groups(static_cast<std::size_t>(devices));
  REQUIRE(ncclCommInitAll(groups.data(), devices, nullptr) == ncclSuccess);
  std::vector<std::future<bool>> ranks;
  ranks.reserve(groups.size());
  for (ncclComm_t each : groups) {
    ranks.push_back(std::async(std::launch::async, exchanges_arrive, each,
                               static_cast<int>(ranks.size()), devices));
  }
  for (std::future<bool>& each : ranks) {
    CHECK(each.get());
  }
  std::ranges::for_each(groups, ncclCommDestroy);
  check_invalid(dist::make_nccl_transport(nullptr).status(), {"null"});
}

}  // namespace
}  // namespace rowpool::test
