#pragma once

#include <unistd.h>

#include <cstdint>
#include <tuple>

#include <rowpool/core/detail/bits.hpp>

namespace rowpool::detail {

/// A random number for one writer, which is another in a child of `fork`.
class writer_epoch {
 public:
  /// It cannot fail, on a system that has the call.
  writer_epoch() { std::ignore = getentropy(&drawn_, sizeof drawn_); }

  [[nodiscard]] std::int64_t value() const {
    return static_cast<std::int64_t>(mix(drawn_ + static_cast<std::uint64_t>(getpid())));
  }

 private:
  std::uint64_t drawn_ = 0;
};

}  // namespace rowpool::detail
