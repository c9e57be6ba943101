#include <array>
#include <string_view>

#include "src/c/boundary.hpp"

namespace {

static_assert(ROWPOOL_DEVICE_ERROR == static_cast<int>(rowpool::errc::device_error));

static_assert(ROWPOOL_FAULT_BAD_STEP == static_cast<int>(rowpool::fault_kind::bad_step));
static_assert(ROWPOOL_FAULT_BAG_TOO_LONG == static_cast<int>(rowpool::fault_kind::bag_too_long));
static_assert(sizeof(rowpool_fault) == sizeof(rowpool::fault_record));
static_assert(offsetof(rowpool_fault, tolerated) == offsetof(rowpool::fault_record, tolerated));

// Of fixed size, so that reporting cannot itself fail.
thread_local std::array<char, 1024> last_error{};

}  // namespace

rowpool_status rowpool::c::report(errc code, const char* message) noexcept {
  const std::size_t length =
      std::string_view(message).copy(last_error.data(), last_error.size() - 1);
  last_error[length] = '\0';
  return static_cast<rowpool_status>(code);
}

const char* rowpool_last_error() { return last_error.data(); }

rowpool_status rowpool_fault_status(const rowpool_fault* fault) {
  return rowpool::c::guarded([&] {
    return rowpool::detail::load<rowpool::fault_record>(rowpool::c::require(fault, "fault"))
        .to_status();
  });
}

const char* rowpool_version() { return rowpool::version.data(); }
