#pragma once

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/backend/faults.hpp>

namespace rowpool::detail {

/// For a call on a GPU that was given no fault record, and so can report bad data only by waiting.
/// Has `queue(record)` queue the work with a record of this function's own, and returns its fault.
template <class Queue>
status wait_for_fault(const device& on, const Queue& queue) {
  const result<shared_bytes> record = on.allocate(sizeof(fault_record), allocation::transient);
  ROWPOOL_TRY(record.status());
  ROWPOOL_TRY(queue(reinterpret_cast<fault_record*>(record->get())));
  fault_record found;
  ROWPOOL_TRY(on.copy_and_wait(&found, record->get(), sizeof found));
  return found.to_status();
}

}  // namespace rowpool::detail
