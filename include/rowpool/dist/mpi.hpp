#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>
#include <optional>

#include <rowpool/dist/transport.hpp>

namespace rowpool::dist {

/// How `make_mpi_transport` uses MPI.
struct mpi_options {
  /// Whether MPI takes CUDA memory. By default Open MPI 5 or later is asked, and any other is taken
  /// not to.
  std::optional<bool> cuda_aware{};
  /// A longer message goes in parts, since MPI counts in `int`. Ranks use the least that any gives.
  std::int64_t message_bytes = std::int64_t{1} << 30;
};

/// Makes a transport over MPI. Every rank of `group` calls it, after `MPI_Init`. It uses a
/// duplicate of the communicator, so its messages never meet yours. MPI's failures are `io_error`.
/// In a child of `fork` it refuses every exchange.
ROWPOOL_API result<std::shared_ptr<transport>> make_mpi_transport(MPI_Comm group,
                                                                  const mpi_options& options = {});

}  // namespace rowpool::dist
