#pragma once

#include <memory>

#include "benchmarks/bench/runners/backend.hpp"
#include "benchmarks/bench/runners/lookup_runner.hpp"
#include "benchmarks/bench/runners/tiered_runners.hpp"

namespace rowpool::bench {

/// The part of a back end that is the same for every `Device`.
template <class Device>
class device_backend : public backend {
 public:
  using backend::backend;

  [[nodiscard]] std::unique_ptr<runner> prepare(const lookup_setup& setup) const final {
    if (setup.load.store) {
      return std::make_unique<tiered_lookup<Device>>(new_device(), setup);
    }
    using lookup = device_lookup<Device>;
    return std::make_unique<lookup>(
        std::make_shared<typename lookup::shared_state>(new_device(), setup), setup);
  }

  [[nodiscard]] std::unique_ptr<training_runner> prepare(const training_setup& setup) const final {
    if (setup.lookup.load.store) {
      return std::make_unique<tiered_training<Device>>(new_device(), setup);
    }
    return std::make_unique<device_training<Device>>(new_device(), setup);
  }

  [[nodiscard]] std::unique_ptr<vbe_runner> prepare(const vbe_setup& setup) const final {
    return std::make_unique<device_vbe<Device>>(new_device(), setup);
  }

  [[nodiscard]] std::function<double()> copier(std::int64_t bytes) const final {
    device_memory<Device> memory(new_device());
    const std::span to = memory.template allocate<std::byte>(bytes);
    const std::span from = memory.template allocate<std::byte>(bytes);
    // Until they are written, pages of zeros are all one page.
    memory.device.copy(from.data(), to.data(), to.size());
    memory.device.copy(to.data(), from.data(), to.size());
    return [=] {
      return memory.device.seconds(
          [&] { memory.device.queue_copy(to.data(), from.data(), to.size()); });
    };
  }

 private:
  [[nodiscard]] virtual Device new_device() const = 0;
};

}  // namespace rowpool::bench
