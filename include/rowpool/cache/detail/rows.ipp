#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/cache/detail/call.hpp>
#include <rowpool/cache/detail/erased_calls.hpp>

namespace rowpool::cache::detail {

inline copy_slot_rows slot_copies(const device& on, const byte_rows& slotted,
                                  const byte_rows& listed, index_span slots, prefix used,
                                  bool puts) {
  const std::int64_t piece = on.is_host() ? listed.bytes
                                          : grain_of(slotted.data, listed.data, slotted.stride,
                                                     listed.stride, listed.bytes);
  // One thread of the host puts all rows, so that a slot which repeats gets the last of them,
  // whole.
  const int shift = listed.bytes > 0 ? row_shift(listed.bytes / piece) : 0;
  const for_items pieces{listed.bytes > 0 ? used.capacity << shift : 0, puts ? 0 : 64 + piece};
  return {pieces, slotted, listed, slots, used, puts, piece, shift};
}

ROWPOOL_COMPILED status masked_copy(const any_executor& exec, const result<byte_rows>& slotted,
                                    const result<byte_rows>& listed, index_span slots,
                                    const std::int64_t* count, bool puts,
                                    fault_record* first_fault) {
  ROWPOOL_TRY(slotted.status());
  ROWPOOL_TRY(listed.status());
  if (slotted->bytes != listed->bytes || listed->rows < slots.size()) {
    return invalid(puts ? "from" : "to", " has ", listed->rows, " rows of ", listed->bytes,
                   " bytes; expected at least ", slots.size(), " of ", slotted->bytes);
  }
  return with_slot_checks(device_of(exec), first_fault, [&](call& op, bool checks) {
    op.matrix(puts ? "to" : "from", *slotted);
    op.matrix(puts ? "from" : "to", *listed);
    op.read("slots", slots);
    const prefix used = op.first_of(slots.size(), count);
    if (checks) {
      op.run(check_slots{{slots.size(), 2}, operand::slots, slots, used, slotted->rows});
    }
    op.run(slot_copies(op.device(), *slotted, *listed, slots, used, puts));
  });
}

ROWPOOL_COMPILED status copy_slots(const device& on, tensor_view<std::byte, 2> slotted,
                                   index_span slots, tensor_view<std::byte, 2> listed, bool puts) {
  const auto rows_in = [](const tensor_view<std::byte, 2>& given) {
    return byte_rows{given.data, given.shape[0], given.shape[1], given.strides[0]};
  };
  return run_pass(on,
                  slot_copies(on, rows_in(slotted), rows_in(listed), slots, {slots.size()}, puts));
}

ROWPOOL_COMPILED status find_addresses(const any_executor& exec, const result<byte_rows>& cached,
                                       const result<byte_rows>& pad, index_span slots,
                                       void* addresses, std::int64_t room, index_span inverse,
                                       fault_record* first_fault) {
  ROWPOOL_TRY(cached.status());
  ROWPOOL_TRY(pad.status());
  const std::int64_t size = inverse.empty() ? slots.size() : inverse.size();
  return with_slot_checks(device_of(exec), first_fault, [&](call& op, bool checks) {
    op.matrix("rows", *cached);
    op.matrix("pad", *pad);
    op.read("slots", slots);
    op.read("inverse", inverse);
    void** to =
        op.array("addresses", std::span(static_cast<void**>(addresses), to_size(room)), size);
    if (checks) {
      op.run(check_slots{
          {inverse.size(), 2}, operand::inverse, inverse, {inverse.size()}, slots.size()});
      op.run(check_slots{
          {slots.size(), 2}, operand::slots, slots, {slots.size()}, cached->rows + pad->rows});
    }
    op.run(locate_rows{{size, 16}, *cached, *pad, slots, inverse, to});
  });
}

}  // namespace rowpool::cache::detail
