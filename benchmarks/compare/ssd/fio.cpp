#include "benchmarks/compare/ssd/fio.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include <rowpool/core/status.hpp>

#include "benchmarks/common/scratch_folder.hpp"

namespace rowpool::bench {
namespace {

namespace fs = std::filesystem;

bool succeeds(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& each) { return each.data(); });
  pid_t child = 0;
  int ending = 1;
  return posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0 &&
         waitpid(child, &ending, 0) == child && ending == 0;
}

}  // namespace

double fio_reads_per_second(const fs::path& store) {
  std::string files;
  for (const fs::directory_entry& each : fs::directory_iterator(store)) {
    if (each.path().extension() == ".rows") {
      files.append(files.empty() ? 0 : 1, ':').append(each.path().filename());
    }
  }
  const scratch_folder results(store.parent_path());
  const fs::path output = results.path() / "fio.json";
  double best = 0;
  for (const std::string engine : {"io_uring", "libaio"}) {
    if (succeeds({"fio", "--readonly", "--output-format=json", "--output=" + output.string(),
                  "--name=reads", "--directory=" + store.string(), "--filename=" + files,
                  "--ioengine=" + engine, "--rw=randread", "--direct=1", "--bs=4k", "--iodepth=128",
                  "--norandommap", "--randrepeat=0", "--gtod_reduce=1", "--time_based",
                  "--runtime=1"})) {
      const auto found = nlohmann::ordered_json::parse(std::ifstream(output));
      best = std::max(best, found.at("jobs").at(0).at("read").at("iops").get<double>());
    }
  }
  if (best == 0) {
    throw error(errc::io_error, "fio could not read " + store.string());
  }
  return best;
}

}  // namespace rowpool::bench
