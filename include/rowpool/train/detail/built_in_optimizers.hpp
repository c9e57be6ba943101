#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <rowpool/core/detail/type_list.hpp>
#include <rowpool/train/optimizers.hpp>

namespace rowpool::detail {

/// The settings of all built-in optimizers, for callers that choose one at run time.
struct optimizer_settings {
  using setting = float optimizer_settings::*;

  float epsilon = adam{}.epsilon;
  float beta1 = adam{}.beta1;
  float beta2 = adam{}.beta2;
  float weight_decay = 0;
  float l2_decay = 0;
  float decoupled_decay = 0;
  float max_norm = 0;
  float momentum = lars{}.momentum;
  float trust = lars{}.trust;

  /// An optimizer of the type of `kind`, with these settings.
  template <class Optimizer>
  [[nodiscard]] Optimizer applied_to(Optimizer kind) const {
    return std::apply([&](auto... each) { return Optimizer{this->*each...}; }, settings_of(kind));
  }

  /// Whether optimizers of the type of `kind` have a setting.
  template <class Optimizer>
  static bool has(Optimizer kind, setting which) {
    const auto own = settings_of(kind);
    return std::find(own.begin(), own.end(), which) != own.end();
  }

 private:
  using all = optimizer_settings;

  // The settings of each optimizer, in the order of its members.
  static std::array<setting, 0> settings_of(sgd /*kind*/) { return {}; }
  static std::array<setting, 1> settings_of(adagrad /*kind*/) { return {&all::epsilon}; }
  static std::array<setting, 4> settings_of(rowwise_adagrad /*kind*/) {
    return {&all::epsilon, &all::l2_decay, &all::decoupled_decay, &all::max_norm};
  }
  static std::array<setting, 3> settings_of(lars /*kind*/) {
    return {&all::momentum, &all::trust, &all::weight_decay};
  }
  template <bool Rowwise, bool TrustRatio>
  static std::array<setting, 4> settings_of(adam_family<Rowwise, TrustRatio> /*kind*/) {
    return {&all::beta1, &all::beta2, &all::epsilon, &all::weight_decay};
  }
};

/// In the order of the C ABI's fields.
inline constexpr std::array<std::pair<std::string_view, optimizer_settings::setting>, 9>
    named_settings{{
        {"epsilon", &optimizer_settings::epsilon},
        {"beta1", &optimizer_settings::beta1},
        {"beta2", &optimizer_settings::beta2},
        {"weight_decay", &optimizer_settings::weight_decay},
        {"l2_decay", &optimizer_settings::l2_decay},
        {"decoupled_decay", &optimizer_settings::decoupled_decay},
        {"max_norm", &optimizer_settings::max_norm},
        {"momentum", &optimizer_settings::momentum},
        {"trust", &optimizer_settings::trust},
    }};
static_assert(sizeof(optimizer_settings) == named_settings.size() * sizeof(float));

template <class... Each>
struct optimizer_list : type_list<Each...> {
  static constexpr std::array<std::string_view, sizeof...(Each)> names = {Each::name...};

  /// Calls `body` with the defaults of optimizer `number`. Returns whether there is one.
  template <class Body>
  static bool with(int number, const Body& body) {
    const bool listed = number >= 0 && number < std::ssize(names);
    if (listed) {
      optimizer_list::with_type(number,
                                [&]<class One>(std::type_identity<One> /*type*/) { body(One{}); });
    }
    return listed;
  }
};

/// The optimizers that the CUDA library, the C ABI and rowpool-bench have compiled in, in the ABI's
/// order.
using built_in_optimizers = optimizer_list<sgd, adagrad, rowwise_adagrad, adam,
                                           partial_rowwise_adam, lamb, partial_rowwise_lamb, lars>;

}  // namespace rowpool::detail
