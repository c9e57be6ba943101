#pragma once

#include <array>
#include <string_view>
#include <type_traits>

#include <rowpool/core/detail/type_list.hpp>
#include <rowpool/train/optimizers.hpp>

namespace rowpool::detail {

/// The settings of all built-in optimizers, for callers that choose one at run time.
struct optimizer_settings {
  float epsilon = adam{}.epsilon;
  float beta1 = adam{}.beta1;
  float beta2 = adam{}.beta2;
  float weight_decay = 0;
  float l2_decay = 0;
  float decoupled_decay = 0;
  float max_norm = 0;
  float momentum = lars{}.momentum;
  float trust = lars{}.trust;

  [[nodiscard]] static sgd applied_to(sgd plain) { return plain; }
  [[nodiscard]] adagrad applied_to(adagrad /*kind*/) const { return {epsilon}; }
  [[nodiscard]] rowwise_adagrad applied_to(rowwise_adagrad /*kind*/) const {
    return {epsilon, l2_decay, decoupled_decay, max_norm};
  }
  [[nodiscard]] lars applied_to(lars /*kind*/) const { return {momentum, trust, weight_decay}; }

  template <bool Rowwise, bool TrustRatio>
  [[nodiscard]] adam_family<Rowwise, TrustRatio> applied_to(
      adam_family<Rowwise, TrustRatio> /*kind*/) const {
    return {beta1, beta2, epsilon, weight_decay};
  }
};

template <class... Each>
struct optimizer_list : type_list<Each...> {
  static constexpr std::array<std::string_view, sizeof...(Each)> names = {Each::name...};

  /// Calls `body` with the defaults of optimizer `number`. Returns whether there is one.
  template <class Body>
  static bool with(int number, const Body& body) {
    return optimizer_list::with_type(
        number, [&]<class One>(std::type_identity<One> /*type*/) { body(One{}); });
  }
};

/// The optimizers that the CUDA library, the C ABI and rowpool-bench have compiled in, in the ABI's
/// order.
using built_in_optimizers = optimizer_list<sgd, adagrad, rowwise_adagrad, adam,
                                           partial_rowwise_adam, lamb, partial_rowwise_lamb, lars>;

}  // namespace rowpool::detail
