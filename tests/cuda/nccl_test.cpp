// The NCCL transport on NCCL itself, with a thread for each GPU.

#include <future>

#include <rowpool/dist/nccl.hpp>

#include "src/harness/cuda_runtime.hpp"
#include "tests/dist/all_to_all.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

/// Has an exchange of the host's and one of the device's under way at once.
bool exchanges_arrive(ncclComm_t group, int number, int ranks) {
  const auto link = dist::make_nccl_transport(group).value();
  const cudart::stream queue;
  all_to_all small(*link, 100);
  const all_to_all large(*link, 5'000'000);
  std::vector<std::byte> on_host(small.expected.size());
  const cudart::array from(queue, large.sent);
  const cudart::array<std::byte> to(std::ssize(large.expected));
  const auto first = link->start(small.between(small.sent.data(), on_host.data(), false)).value();
  const auto second = link->start(large.between(from.data(), to.data(), true)).value();
  second->wait().throw_if_error();
  first->wait().throw_if_error();
  return link->rank() == number && link->ranks() == ranks && on_host == small.expected &&
         to.read(queue) == large.expected;
}

TEST_CASE("NCCL carries the messages of the host and of the device between all GPUs") {
  const int blocking = GENERATE(1, 0);
  int devices = 0;
  cudart::require(cudaGetDeviceCount(&devices));
  ncclUniqueId id{};
  REQUIRE(ncclGetUniqueId(&id) == ncclSuccess);
  std::vector<ncclComm_t> groups(static_cast<std::size_t>(devices));
  const auto run_rank = [&](int number) {
    cudart::require(cudaSetDevice(number));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = blocking;
    ncclComm_t& group = groups.data()[number];
    const ncclResult_t begun = ncclCommInitRankConfig(&group, devices, id, number, &config);
    return (begun == ncclSuccess || begun == ncclInProgress) &&
           exchanges_arrive(group, number, devices);
  };
  std::vector<std::future<bool>> ranks;
  ranks.reserve(groups.size());
  for (int number = 0; number < devices; ++number) {
    ranks.push_back(std::async(std::launch::async, run_rank, number));
  }
  for (std::future<bool>& each : ranks) {
    CHECK(each.get());
  }
  std::ranges::for_each(groups, ncclCommDestroy);
  check_invalid(dist::make_nccl_transport(nullptr).status(), {"null"});
}

}  // namespace
}  // namespace rowpool::test
