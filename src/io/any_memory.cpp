#include "src/io/any_memory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace rowpool::io::detail {

any_memory::any_memory() {
  if (const auto make = rowpool::detail::make_device_finder.load()) {
    finder_ = make();
  }
  if (std::array<int, 2> ends{}; pipe2(ends.data(), O_CLOEXEC) == 0) {
    read_end_ = rowpool::detail::file_descriptor(ends[0]);
    write_end_ = rowpool::detail::file_descriptor(ends[1]);
  }
}

/// A system call fails where a load would crash. With no pipe to write to, the answer is yes.
bool any_memory::host_can_read(const void* data) const {
  if (char byte = 0; write(write_end_.number(), data, 1) == 1) {
    return read(read_end_.number(), &byte, 1) == 1;
  }
  return errno != EFAULT;
}

result<const device*> any_memory::await(std::string_view name, const void* data) {
  const bool readable = host_can_read(data);
  const result<const device*> place = finder_ ? finder_->await(data, readable) : nullptr;
  ROWPOOL_TRY(rowpool::detail::about(place.status(), "tensor '", name, "'"));
  if (*place == nullptr && !readable) {
    return rowpool::detail::invalid(
        "tensor '", name,
        "' is in memory that the host cannot read; device memory needs a program that calls "
        "rowpool::cuda, and is out of reach in a child of fork");
  }
  return *place != nullptr ? *place : &host_;
}

}  // namespace rowpool::io::detail
