#include "src/workload/queued_copies.hpp"

namespace rowpool::workload::detail {
namespace {

/// Keeps the next array aligned for any index type.
std::size_t padded_size(std::span<const std::byte> array) { return (array.size() + 7) / 8 * 8; }

}  // namespace

void queued_copies::place_arrays(const std::byte* first) {
  for (std::span<const std::byte>& each : arrays_) {
    each = {first, each.size()};
    first += padded_size(each);
  }
}

status queued_copies::start(const rowpool::detail::device& caller, array_list arrays) {
  arrays_.assign(arrays.begin(), arrays.end());
  for (const std::span<const std::byte> each : arrays) {
    bytes_ += padded_size(each);
  }
  const auto queue = caller.open_queue();
  ROWPOOL_TRY(queue.status());
  queue_ = *queue;
  const auto memory = queue_->allocate(bytes_, rowpool::detail::allocation::transient);
  ROWPOOL_TRY(memory.status());
  memory_ = *memory;
  ROWPOOL_TRY(caller.order_after(*queue_));

  status queued;
  std::byte* to = memory_.get();
  for (const std::span<const std::byte> each : arrays) {
    if (const std::int64_t size = std::ssize(each); queued && size > 0) {
      queued = caller.copy({to, size, each.data(), size, 1, size});
    }
    to += padded_size(each);
  }
  // Also after an error, so that the memory is freed behind the copies that were queued.
  const status ordered = queue_->order_after(caller);
  return queued ? ordered : queued;
}

result<array_list> queued_copies::collect() {
  if (queue_->is_host()) {
    place_arrays(memory_.get());
  } else {
    queue_->adopt_thread();
    on_host_.resize(bytes_);
    ROWPOOL_TRY(queue_->copy_and_wait(on_host_.data(), memory_.get(), bytes_));
    place_arrays(on_host_.data());
  }
  return array_list(arrays_);
}

}  // namespace rowpool::workload::detail
