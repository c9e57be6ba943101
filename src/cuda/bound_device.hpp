#pragma once

#include <memory>

#include <rowpool/backend/detail/device.hpp>

#include "src/cuda/resources.hpp"

namespace rowpool::detail::gpu {

/// A stream of the current GPU as a device that any thread may use, whichever GPU that thread has.
result<std::shared_ptr<device>> bind_stream(shared_stream stream);

}  // namespace rowpool::detail::gpu
