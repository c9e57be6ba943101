#pragma once

#include <algorithm>
#include <vector>

#include <rowpool/dist/transport.hpp>

namespace rowpool::test {

/// An exchange whose every message has a size and contents of its own.
class all_to_all {
 public:
  all_to_all(const dist::transport& link, std::int64_t least_bytes) {
    const auto add = [&](std::vector<std::byte>& bytes, int from, int to) {
      const auto start = std::ssize(bytes);
      bytes.resize(static_cast<std::size_t>(start + least_bytes + 7 * from + 3 * to));
      for (auto i = start; i < std::ssize(bytes); ++i) {
        bytes.data()[i] = static_cast<std::byte>((i - start) % 251 + 16 * from + to);
      }
      return std::ssize(bytes) - start;
    };
    for (int peer = 0; peer < link.ranks(); ++peer) {
      if (peer != link.rank()) {
        sizes_.sends.push_back({peer, nullptr, add(sent, link.rank(), peer)});
        sizes_.receives.push_back({peer, nullptr, add(expected, peer, link.rank())});
      }
    }
  }

  /// From a copy of `sent`, into room for `expected`.
  [[nodiscard]] dist::exchange between(std::byte* from, std::byte* to, bool on_device) const {
    dist::exchange made = sizes_;
    made.on_device = on_device;
    for (dist::message& each : made.sends) {
      each.data = std::exchange(from, from + each.bytes);
    }
    for (dist::message& each : made.receives) {
      each.data = std::exchange(to, to + each.bytes);
    }
    return made;
  }

  std::vector<std::byte> sent;
  std::vector<std::byte> expected;

 private:
  dist::exchange sizes_;
};

}  // namespace rowpool::test
