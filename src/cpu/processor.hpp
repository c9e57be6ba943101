#pragma once

#include <rowpool/tables/detail/host/kernel_set.hpp>

namespace rowpool::detail {

/// Asks the system, which is slow.
host::processor this_processor();

}  // namespace rowpool::detail
