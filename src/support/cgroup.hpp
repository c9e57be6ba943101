#pragma once

// The limits that Linux's control groups, of version 1 or 2, put on this process.

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

namespace rowpool::detail {

inline constexpr double unlimited = std::numeric_limits<double>::infinity();

/// The least `limit(folder)` over the process's group for a controller and all groups above it.
template <class Limit>
double least_cgroup_limit(const std::string& root, const std::string& controller,
                          const Limit& limit) {
  double least = unlimited;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() &&
        ("," + controllers + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    const std::string mount = (root + "/sys/fs/cgroup/").append(controllers);
    // A container may have its own group mounted as the root, where the deeper paths do not exist.
    path += '/';
    for (std::size_t slash = path.find('/'); slash != std::string::npos;
         slash = path.find('/', slash + 1)) {
      least = std::min(least, limit(mount + path.substr(0, slash + 1)));
    }
  }
  return least;
}

/// The number that a file starts with. Where there is no limit, the file says "max" or -1.
inline double cgroup_number(const std::string& path) {
  double number = 0;
  return std::ifstream(path) >> number && number > 0 ? number : unlimited;
}

/// `root` stands in for "/".
inline double cgroup_memory_bytes(const std::string& root = {}) {
  return least_cgroup_limit(root, "memory", [](const std::string& folder) {
    return std::min(cgroup_number(folder + "memory.max"),
                    cgroup_number(folder + "memory.limit_in_bytes"));
  });
}

/// The CPU quota in cores, which need not be whole. `root` stands in for "/".
inline double cgroup_cores(const std::string& root = {}) {
  return least_cgroup_limit(root, "cpu", [](const std::string& folder) {
    double quota = 0;
    double period = 0;
    const bool found = std::ifstream(folder + "cpu.max") >> quota >> period ||
                       (std::ifstream(folder + "cpu.cfs_quota_us") >> quota &&
                        std::ifstream(folder + "cpu.cfs_period_us") >> period);
    return found && quota > 0 && period > 0 ? quota / period : unlimited;
  });
}

}  // namespace rowpool::detail
