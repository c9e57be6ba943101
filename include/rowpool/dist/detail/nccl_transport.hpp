#pragma once

// An exchange as one group of NCCL's sends and receives.

#include <cstring>
#include <utility>
#include <vector>

#include <rowpool/dist/detail/nccl_link.hpp>
#include <rowpool/dist/transport.hpp>

namespace rowpool::dist::detail {

class nccl_transfer final : public transfer {
 public:
  explicit nccl_transfer(nccl_link& link) : link_(link) {}
  ~nccl_transfer() override { static_cast<void>(wait()); }

  status start(exchange messages) {
    return link_.use([&]() -> status {
      ROWPOOL_TRY(messages.on_device ? status{} : move_to_device(messages));
      ROWPOOL_TRY(checked(ncclGroupStart()));
      const status queued = queue(messages);
      const status ended = checked(ncclGroupEnd());
      ROWPOOL_TRY(queued ? ended : queued);
      ROWPOOL_TRY(link_.settle());
      return for_host_.empty() ? status{}
                               : queue_copy(pinned() + sent_, device() + sent_, received_);
    });
  }

  status wait() override {
    if (arrived_) {
      return {};
    }
    ROWPOOL_TRY(link_.use([&] { return link_.drain(); }));
    arrived_ = true;
    if (scratch_ != nullptr) {
      const std::byte* next = pinned() + sent_;
      for (const message& each : for_host_) {
        std::memcpy(each.data, std::exchange(next, next + each.bytes), size_of(each));
      }
      scratch_->in_use = false;
    }
    return {};
  }

 private:
  static std::size_t size_of(const message& each) { return static_cast<std::size_t>(each.bytes); }

  static std::size_t size_of(const std::vector<message>& all) {
    std::size_t bytes = 0;
    for (const message& each : all) {
      bytes += size_of(each);
    }
    return bytes;
  }

  [[nodiscard]] std::byte* pinned() const { return scratch_->pinned.get(); }
  [[nodiscard]] std::byte* device() const { return scratch_->device.get(); }

  status queue_copy(void* to, const void* from, std::size_t bytes) const {
    return checked(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, link_.stream()));
  }

  /// The scratch has all that is sent, and then all that is received.
  status move_to_device(exchange& messages) {
    sent_ = size_of(messages.sends);
    received_ = size_of(messages.receives);
    if (sent_ + received_ == 0) {
      return {};
    }
    const result<nccl_scratch*> taken = link_.take_scratch(sent_ + received_);
    ROWPOOL_TRY(taken.status());
    scratch_ = *taken;
    for_host_ = messages.receives;
    std::size_t used = 0;
    for (message& each : messages.sends) {
      std::memcpy(pinned() + used, each.data, size_of(each));
      each.data = device() + std::exchange(used, used + size_of(each));
    }
    for (message& each : messages.receives) {
      each.data = device() + std::exchange(used, used + size_of(each));
    }
    return queue_copy(device(), pinned(), sent_);
  }

  status queue(const exchange& messages) const {
    for (const message& each : messages.sends) {
      ROWPOOL_TRY(checked(
          ncclSend(each.data, size_of(each), ncclUint8, each.peer, link_.group(), link_.stream())));
    }
    for (const message& each : messages.receives) {
      ROWPOOL_TRY(checked(
          ncclRecv(each.data, size_of(each), ncclUint8, each.peer, link_.group(), link_.stream())));
    }
    return {};
  }

  nccl_link& link_;
  nccl_scratch* scratch_ = nullptr;
  std::size_t sent_ = 0;
  std::size_t received_ = 0;
  std::vector<message> for_host_;
  bool arrived_ = false;
};

class nccl_transport final : public transport {
 public:
  static result<std::shared_ptr<transport>> make(ncclComm_t group,
                                                 std::chrono::milliseconds timeout) {
    if (group == nullptr) {
      return rowpool::detail::invalid("the communicator is null");
    }
    if (timeout.count() < 1) {
      return rowpool::detail::invalid("timeout is ", timeout.count(), " ms; expected 1 or more");
    }
    const std::shared_ptr<nccl_transport> made(new nccl_transport(group, timeout), destroy);
    ROWPOOL_TRY(made->link_.use([&] { return made->join(); }));
    return std::shared_ptr<transport>(made);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int ranks() const override { return ranks_; }
  [[nodiscard]] bool reaches_device() const override { return true; }
  [[nodiscard]] bool is_stuck() const override { return link_.is_stuck(); }

  result<std::unique_ptr<transfer>> start(const exchange& messages) override {
    auto made = std::make_unique<nccl_transfer>(link_);
    ROWPOOL_TRY(made->start(messages));
    return std::unique_ptr<transfer>(std::move(made));
  }

 private:
  nccl_transport(ncclComm_t group, std::chrono::milliseconds timeout) : link_(group, timeout) {}

  static void destroy(nccl_transport* done) {
    if (done->link_.is_inherited() || done->is_stuck()) {
      rowpool::detail::abandon(done);
      return;
    }
    const capture_exemption exempt;
    delete done;
  }

  status join() {
    // A non-blocking communicator may still be starting.
    ROWPOOL_TRY(link_.settle());
    ROWPOOL_TRY(checked(ncclCommCount(link_.group(), &ranks_)));
    ROWPOOL_TRY(checked(ncclCommUserRank(link_.group(), &rank_)));
    int device = 0;
    int current = 0;
    ROWPOOL_TRY(checked(ncclCommCuDevice(link_.group(), &device)));
    ROWPOOL_TRY(checked(cudaGetDevice(&current)));
    if (device != current) {
      return rowpool::detail::invalid("the communicator is of CUDA device ", device,
                                      " and the current one is ", current, "; expected the same");
    }
    return link_.make_stream();
  }

  nccl_link link_;
  int rank_ = 0;
  int ranks_ = 0;
};

}  // namespace rowpool::dist::detail
