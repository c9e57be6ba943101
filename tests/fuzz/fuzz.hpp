#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <rowpool/core/status.hpp>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace rowpool::fuzz {

inline std::string_view text_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline void require(bool holds, std::string_view what) {
  if (!holds) {
    static_cast<void>(std::fprintf(stderr, "%.*s\n", static_cast<int>(what.size()), what.data()));
    std::abort();
  }
}

inline void require(const status& outcome) { require(outcome.ok(), outcome.message()); }

/// Input may be refused, but with a reason.
inline bool accepted(const status& outcome) {
  require(outcome.ok() || !outcome.message().empty(), "an error has no message");
  return outcome.ok();
}

}  // namespace rowpool::fuzz
