#pragma once

// The cache's calls that take values of any type, with that type erased.

#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/backend/faults.hpp>
#include <rowpool/cache/detail/byte_rows.hpp>

namespace rowpool::cache::detail {

ROWPOOL_COMPILED status masked_copy(const any_executor& exec, const result<byte_rows>& slotted,
                                    const result<byte_rows>& listed, index_span slots,
                                    const std::int64_t* count, bool puts,
                                    fault_record* first_fault);

/// Copies between row i of `listed` and row `slots[i]` of `slotted`, for a caller whose arguments
/// are known to be valid.
ROWPOOL_COMPILED status copy_slots(const device& on, tensor_view<std::byte, 2> slotted,
                                   index_span slots, tensor_view<std::byte, 2> listed, bool puts);

ROWPOOL_COMPILED status find_addresses(const any_executor& exec, const result<byte_rows>& cached,
                                       const result<byte_rows>& pad, index_span slots,
                                       void* addresses, std::int64_t room, index_span inverse,
                                       fault_record* first_fault);

/// `kept` is written.
ROWPOOL_COMPILED status compact_values(const any_executor& exec, index_span values, index_span mask,
                                       index_span kept, std::int64_t* kept_count,
                                       std::span<std::byte> workspace, const std::int64_t* count);

}  // namespace rowpool::cache::detail
