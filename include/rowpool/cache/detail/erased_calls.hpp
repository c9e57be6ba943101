#pragma once

// The cache's calls that take values of any type, with that type erased.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/backend/faults.hpp>
#include <rowpool/cache/detail/ways.hpp>
#include <rowpool/core/detail/byte_rows.hpp>
#include <rowpool/core/detail/checks.hpp>
#include <rowpool/core/tensor_view.hpp>

namespace rowpool::cache::detail {

template <class T>
result<byte_rows> rows_of(std::string_view name, const tensor_view<T, 2>& given, access use) {
  constexpr std::int64_t element = sizeof(T);
  if (given.shape[0] < 0 || given.shape[1] < 0 || !product_fits(given.shape[1], element) ||
      !product_fits(magnitude(given.strides[0]), element) ||
      (given.strides[1] != 1 && given.shape[1] > 1)) {
    return invalid(name, " is ", given.shape[0], " x ", given.shape[1], " with a column stride of ",
                   given.strides[1], "; expected a row-major matrix");
  }
  const byte_rows made{
      reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(given.data)), given.shape[0],
      element * given.shape[1], element * given.strides[0]};
  ROWPOOL_TRY(check_stride(name, made.stride, made.bytes, made.rows, use));
  return made;
}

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
