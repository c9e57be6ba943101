#pragma once

// The one interface to a back end. An executor gives a `device`, and all else is written on that.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <rowpool/backend/detail/jobs.hpp>
#include <rowpool/core/detail/config.hpp>
#include <rowpool/core/detail/internals.hpp>
#include <rowpool/core/detail/pages.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool {

class any_executor;

namespace detail {

/// The number of the host. Those of GPUs count from 0.
inline constexpr int host_device = -1;

/// Refuses a call on another device than `what` was made for.
inline status check_same_device(std::string_view what, int own, int caller) {
  const auto name = [](int number) {
    return number == host_device ? std::string("the CPU") : concat("CUDA device ", number);
  };
  return caller == own ? status{}
                       : invalid(what, " was made for ", name(own), " and this call is for ",
                                 name(caller), "; expected the same");
}

/// What an allocation is for.
enum class allocation : std::uint8_t {
  zeroed,       ///< The device's memory, cleared before the call returns.
  zeroed_huge,  ///< As `zeroed`, on huge pages where the device has the choice.
  staging,      ///< Host memory that the device can reach. Its contents are unspecified.
  /// The device's memory, uncleared, which is allocated and freed in queue order without waiting.
  /// It must not outlive the queue.
  transient,
};

/// Where an array is, as a device sees it.
struct memory_location {
  enum class kind : std::uint8_t {
    private_host,  ///< Host memory that no queued work can be using.
    shared_host,   ///< Host memory that the device can reach too.
    managed,       ///< It migrates between the host and devices.
    device,        ///< The memory of GPU `number`, which the host cannot read.
  };

  kind is = kind::private_host;
  int number = host_device;
};

/// Names a queue: on CUDA, a stream and the number of its GPU.
struct queue_ref {
  void* stream = nullptr;
  int number = host_device;
};

/// Copies `rows` rows of `bytes` each. Strides are in bytes.
struct strided_copy {
  std::byte* to;
  std::int64_t to_stride;
  const std::byte* from;
  std::int64_t from_stride;
  std::int64_t rows;
  std::int64_t bytes;
};

/// A processor, its memory and one queue of work. The host does its work before a call returns, so
/// its queue is always empty.
///
/// The device that `device_of` gives lives for one call, on the calling thread. Those from `bind`
/// and `open_queue` may be kept, and any number of threads may use them.
class ROWPOOL_API device {
 public:
  device(const device&) = delete;
  device& operator=(const device&) = delete;
  virtual ~device() = default;

  [[nodiscard]] bool is_host() const { return is_host_; }

  // Memory.

  [[nodiscard]] virtual result<shared_bytes> allocate(std::size_t bytes, allocation use) const = 0;

  /// Queues a copy between any kinds of memory, another GPU's included.
  virtual status copy(const strided_copy& rows) const = 0;

  /// Queues the clearing of memory that `allocate` could have given. Refuses any other, by `name`.
  virtual status clear(std::string_view name, void* data, std::size_t bytes) const = 0;

  /// Null is `private_host`.
  [[nodiscard]] virtual result<memory_location> locate(const void* data) const = 0;

  /// Refuses, by `name`, memory that this device's jobs cannot touch. Null passes.
  virtual status check_reach(std::string_view name, const void* data) const = 0;

  // Order.

  [[nodiscard]] virtual result<queue_ref> queue() const = 0;

  /// Has what `second` gets from now on wait for what `first` has now. The host does not wait.
  virtual status order(const queue_ref& first, const queue_ref& second) const = 0;

  /// Returns once all that is queued has run.
  virtual status wait() const = 0;

  /// Whether work is being recorded into a graph, and so does not run now.
  [[nodiscard]] virtual bool is_capturing() const = 0;

  /// Refuses `what`, a phrase such as "making a plan", if waiting now would spoil a capture.
  virtual status check_can_wait(std::string_view what) const = 0;

  // Devices that outlive a call. In a child of `fork`, those of a GPU refuse every call.

  /// This queue, tied to the GPU that is current now. A caller's stream must outlive it.
  [[nodiscard]] virtual result<std::shared_ptr<device>> bind() const = 0;

  /// A new queue of the same processor, which waits for no other until `order` says so.
  [[nodiscard]] virtual result<std::shared_ptr<device>> open_queue() const = 0;

  /// Speeds up the calls of a thread that the library has started for this device alone.
  virtual void adopt_thread() const {}

  // Work, whose types are listed in jobs.hpp.

  virtual status run_job(const job_ref& job) const = 0;

  /// The first fault goes to `record`. The host also returns it, and needs no record. A GPU skips
  /// the pass if `record` already has a fault.
  virtual status run_pass(const pass_ref& pass, fault_record* record) const = 0;

  // What follows from those.

  template <class Job>
  status run(Job& job) const {
    return run_job(refer_to(job));
  }

  /// Copies after all that is queued, and waits.
  status copy_and_wait(void* to, const void* from, std::size_t bytes) const {
    const auto size = static_cast<std::int64_t>(bytes);
    if (size > 0) {
      ROWPOOL_TRY(copy(
          {static_cast<std::byte*>(to), size, static_cast<const std::byte*>(from), size, 1, size}));
    }
    return wait();
  }

  /// Has this queue's later work wait for what `other` has now.
  status order_after(const device& other) const {
    const result<queue_ref> first = other.queue();
    ROWPOOL_TRY(first.status());
    const result<queue_ref> second = queue();
    ROWPOOL_TRY(second.status());
    return order(*first, *second);
  }

  /// Refuses, by `name`, memory that the host cannot read. Null passes.
  status check_on_host(std::string_view name, const void* data) const {
    const result<memory_location> place = locate(data);
    return place && place->is == memory_location::kind::device
               ? invalid(name, " is already on CUDA device ", place->number,
                         "; expected host memory")
               : place.status();
  }

 protected:
  explicit device(bool on_host) : is_host_(on_host) {}

 private:
  bool is_host_;
};

/// A back end specializes this as a `device` that is made from its executor. Its member type
/// `target` says how a user's own optimizer is compiled.
template <class Executor>
class device_for {};

template <class Executor>
requires std::derived_from<device_for<Executor>, device> device_for<Executor> device_of(
    const Executor& exec) {
  return device_for<Executor>(exec);
}

/// A device is its own executor, so the library can make public calls on one.
// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the result lasts for one call.
inline const device& device_of(const device& itself) { return itself; }

template <std::same_as<any_executor> Any>
const device& device_of(const Any& exec) {
  return *internals::state_of(exec);
}

}  // namespace detail
}  // namespace rowpool
