#pragma once

#include <atomic>
#include <cstdint>

#include <rowpool/core/detail/config.hpp>

namespace rowpool::detail {

/// Returns the total before.
ROWPOOL_HOST_DEVICE inline std::int64_t fetch_and_add(std::int64_t& total, std::int64_t amount) {
#if defined(__CUDA_ARCH__)
  return static_cast<std::int64_t>(atomicAdd(reinterpret_cast<unsigned long long*>(&total),
                                             static_cast<unsigned long long>(amount)));
#else
  return std::atomic_ref(total).fetch_add(amount, std::memory_order_relaxed);
#endif
}

ROWPOOL_HOST_DEVICE inline void add_atomically(std::int64_t& total, std::int64_t amount) {
  if (amount != 0) {
    fetch_and_add(total, amount);
  }
}

ROWPOOL_HOST_DEVICE inline void set_atomically(std::uint64_t& word, std::uint64_t bits) {
#if defined(__CUDA_ARCH__)
  atomicOr(reinterpret_cast<unsigned long long*>(&word), bits);
#else
  if ((std::atomic_ref(word).load(std::memory_order_relaxed) & bits) != bits) {
    std::atomic_ref(word).fetch_or(bits, std::memory_order_relaxed);
  }
#endif
}

}  // namespace rowpool::detail
