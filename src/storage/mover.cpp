#include <cstring>

#include <rowpool/cache/primitives.hpp>
#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/mover.hpp>

namespace rowpool::storage::detail {

result<std::shared_ptr<mover>> mover::make(const device& caller) {
  ROWPOOL_TRY(caller.check_can_wait("making tiered tables"));
  const auto keep = [](std::shared_ptr<device>& place, const auto& opened) {
    place = opened ? *opened : nullptr;
    return opened.status();
  };
  std::shared_ptr<mover> made(new mover);
  ROWPOOL_TRY(keep(made->caller_, caller.bind()));
  ROWPOOL_TRY(keep(made->moves_, caller.open_queue()));
  ROWPOOL_TRY(keep(made->side_, caller.open_queue()));
  ROWPOOL_TRY(keep(made->joined_, caller.open_queue()));
  ROWPOOL_TRY(made->fence());
  return made;
}

result<shared_bytes> mover::allocate(std::size_t bytes) const {
  return moves_->allocate(bytes, allocation::zeroed_huge);
}

result<shared_bytes> mover::allocate_staging(std::size_t bytes) const {
  return moves_->allocate(bytes, allocation::staging);
}

/// Captured work runs only when its graph is launched, which no call of ours sees.
status mover::follow(const device& user) const {
  return user.is_capturing() ? status{} : joined_->order_after(user);
}

status mover::fence() {
  const bool covers_caller = caller_->check_can_wait("a fence").ok();
  ROWPOOL_TRY(covers_caller ? joined_->order_after(*caller_) : status{});
  ROWPOOL_TRY(moves_->order_after(*joined_));
  fence_is_partial_ = !covers_caller;
  return {};
}

/// Every prefetch starts here, and only a prefetch overwrites slots. So this is soon enough to
/// complete a fence that fell inside a capture.
status mover::check_not_capturing(std::string_view what) {
  if (caller_->is_capturing()) {
    return caller_->check_can_wait(what);
  }
  return fence_is_partial_ ? fence() : status{};
}

status mover::await(std::string_view name, const void* data) const {
  const result<memory_location> place = caller_->locate(data);
  if (!place || place->is == memory_location::kind::private_host) {
    return place.status();
  }
  ROWPOOL_TRY(caller_->check_on_host(name, data));
  ROWPOOL_TRY(caller_->check_can_wait("reading an array"));
  return caller_->wait();
}

status mover::fetch(void* to, const void* from, std::size_t bytes) const {
  if (bytes == 0) {
    return {};
  }
  const result<memory_location> place = caller_->locate(from);
  ROWPOOL_TRY(place.status());
  if (place->is != memory_location::kind::private_host) {
    ROWPOOL_TRY(caller_->check_can_wait("reading an array"));
    if (place->is != memory_location::kind::shared_host) {
      return caller_->copy_and_wait(to, from, bytes);
    }
    ROWPOOL_TRY(caller_->wait());
  }
  std::memcpy(to, from, bytes);
  return {};
}

status mover::copy(void* to, const void* from, std::size_t bytes) const {
  return moves_->copy_and_wait(to, from, bytes);
}

status mover::put(rows cached, std::span<const std::int32_t> slots, rows staged) const {
  return cache::detail::copy_slots(*moves_, cached, slots, staged, true);
}

status mover::select(rows staged, rows cached, std::span<const std::int32_t> slots) const {
  return cache::detail::copy_slots(*moves_, cached, slots, staged, false);
}

}  // namespace rowpool::storage::detail
