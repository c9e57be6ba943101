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

/// The best of one figure of a job's report, over the engines that work.
double best_of(const fs::path& parent, const std::vector<std::string>& job, const char* direction,
               const char* figure) {
  const scratch_folder results(parent);
  const fs::path output = results.path() / "fio.json";
  double best = 0;
  for (const std::string engine : {"io_uring", "libaio"}) {
    std::vector<std::string> command{"fio",
                                     "--output-format=json",
                                     "--output=" + output.string(),
                                     "--name=race",
                                     "--ioengine=" + engine,
                                     "--direct=1",
                                     "--gtod_reduce=1"};
    command.insert(command.end(), job.begin(), job.end());
    if (succeeds(command)) {
      const auto found = nlohmann::ordered_json::parse(std::ifstream(output));
      best = std::max(best, found.at("jobs").at(0).at(direction).at(figure).get<double>());
    }
  }
  if (best == 0) {
    throw error(errc::io_error, "fio could not use " + parent.string());
  }
  return best;
}

}  // namespace

double fio_reads_per_second(const fs::path& folder, std::string_view extension) {
  std::string files;
  for (const fs::directory_entry& each : fs::directory_iterator(folder)) {
    if (each.path().extension() == extension) {
      files.append(files.empty() ? 0 : 1, ':').append(each.path().filename());
    }
  }
  return best_of(folder.parent_path(),
                 {"--readonly", "--directory=" + folder.string(), "--filename=" + files,
                  "--rw=randread", "--bs=4k", "--iodepth=128", "--norandommap", "--randrepeat=0",
                  "--time_based", "--runtime=1"},
                 "read", "iops");
}

double fio_write_seconds(const fs::path& parent, std::int64_t bytes) {
  const scratch_folder folder(parent);
  const std::int64_t size = std::max<std::int64_t>(bytes, 2 << 20);
  return static_cast<double>(bytes) /
         best_of(parent,
                 {"--directory=" + folder.path().string(), "--rw=write", "--bs=2m", "--iodepth=4",
                  "--size=" + std::to_string(size), "--end_fsync=1", "--unlink=1"},
                 "write", "bw_bytes");
}

}  // namespace rowpool::bench
