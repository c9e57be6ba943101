#pragma once

// Needs the CMake target rowpool::nccl, which is this header, NCCL and the CUDA runtime.

#include <chrono>
#include <memory>

#include <rowpool/dist/detail/nccl_transport.hpp>

namespace rowpool::dist {

/// How `make_nccl_transport` uses NCCL.
struct nccl_options {
  /// A longer wait is an error. It must cover the slowest rank, also while that saves or loads.
  std::chrono::milliseconds timeout = std::chrono::minutes(30);
};

/// Makes a transport over NCCL, which exchanges on a stream of its own. It borrows `group`, a
/// blocking or non-blocking communicator whose device must be current in every call. In a child of
/// `fork` it refuses every exchange.
///
/// Failures of NCCL and CUDA, and timeouts, are `device_error`. After one, every call returns it
/// and NCCL is not called again. Call `ncclCommAbort` then, before you free any CUDA memory.
inline result<std::shared_ptr<transport>> make_nccl_transport(ncclComm_t group,
                                                              const nccl_options& options = {}) {
  return detail::nccl_transport::make(group, options.timeout);
}

}  // namespace rowpool::dist
