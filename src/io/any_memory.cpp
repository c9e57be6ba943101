#include "src/io/any_memory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include <rowpool/core/detail/bits.hpp>

namespace rowpool::io::detail {

any_memory::any_memory() {
  if (const auto make = rowpool::detail::make_device_copier.load()) {
    devices_ = make();
  }
  if (pipe2(pipe_.data(), O_CLOEXEC) != 0) {
    pipe_ = {-1, -1};
  }
}

any_memory::~any_memory() {
  for (const int end : pipe_) {
    if (end >= 0) {
      close(end);
    }
  }
}

/// A system call fails where a load would crash. With no pipe to write to, the answer is yes.
bool any_memory::host_can_read(const void* data) const {
  if (char byte = 0; write(pipe_[1], data, 1) == 1) {
    return read(pipe_[0], &byte, 1) == 1;
  }
  return errno != EFAULT;
}

result<int> any_memory::await(std::string_view name, const void* data) {
  const bool readable = host_can_read(data);
  result<int> place = devices_ ? devices_->await(data, readable) : on_host;
  ROWPOOL_TRY(rowpool::detail::about(place.status(), "tensor '", name, "'"));
  if (*place == on_host && !readable) {
    return rowpool::detail::invalid(
        "tensor '", name,
        "' is in memory that the host cannot read; device memory needs a program that calls "
        "rowpool::cuda, and is out of reach in a child of fork");
  }
  return place;
}

status any_memory::copy(int place, const strided_copy& rows) {
  if (place != on_host) {
    return devices_->copy(place, rows);
  }
  for (std::int64_t row = 0; row < rows.rows; ++row) {
    std::memcpy(rows.to + row * rows.to_stride, rows.from + row * rows.from_stride,
                rowpool::detail::to_size(rows.bytes));
  }
  return {};
}

}  // namespace rowpool::io::detail
