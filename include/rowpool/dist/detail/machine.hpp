#pragma once

// What sharded tables need of an executor, so that their library links no back end for it.

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include <rowpool/dist/detail/strips.hpp>
#include <rowpool/storage/tiered.hpp>
#include <rowpool/tables/quantize.hpp>

namespace rowpool::dist::detail {

/// A lookup of the ids that a rank has received, or its backward pass.
struct served_call {
  const trainer& tables;
  request input;
  vbe_part part;
  tensor_view<float, 1> values;
  lookup_options options;
};

class ROWPOOL_API machine {
 public:
  machine() = default;
  machine(const machine&) = delete;
  machine& operator=(const machine&) = delete;
  virtual ~machine() = default;

  virtual result<std::shared_ptr<rowpool::detail::row_mover>> make_mover() = 0;
  virtual result<trainer> make_trainer(std::vector<trained_table> tables,
                                       std::vector<feature> features) = 0;
  virtual result<storage::tiered_tables> make_tiered(
      const std::shared_ptr<storage::row_store>& store, const std::vector<feature>& features,
      const storage::tier_options& options) = 0;
  virtual result<std::int64_t> scratch_bytes(const trainer& tables, const request_limits& most,
                                             bool backward) = 0;
  virtual status lookup(const served_call& call) = 0;
  virtual result<grouping> group(const served_call& call) = 0;
  virtual status convert(const rowpool::detail::convert_job& job) = 0;
  virtual status run(const rowpool::detail::strips_job& job) = 0;
};

template <class Executor>
class machine_of final : public machine {
 public:
  explicit machine_of(const Executor& exec) : exec_(exec) {}

  result<std::shared_ptr<rowpool::detail::row_mover>> make_mover() override {
    return rowpool::detail::make_mover(exec_);
  }
  result<trainer> make_trainer(std::vector<trained_table> tables,
                               std::vector<feature> features) override {
    return rowpool::make_trainer(exec_, std::move(tables), std::move(features));
  }
  result<storage::tiered_tables> make_tiered(const std::shared_ptr<storage::row_store>& store,
                                             const std::vector<feature>& features,
                                             const storage::tier_options& options) override {
    return storage::make_tiered(exec_, store, features, options);
  }
  result<std::int64_t> scratch_bytes(const trainer& tables, const request_limits& most,
                                     bool backward) override {
    return backward ? grouping_bytes(exec_, tables, most)
                    : workspace_bytes(exec_, tables.forward(), most);
  }
  status lookup(const served_call& call) override {
    return pooled_lookup(exec_, call.tables.forward(), call.input, call.part, call.values,
                         call.options);
  }
  result<grouping> group(const served_call& call) override {
    return group_pooled(exec_, call.tables, call.input, call.part, call.values, call.options);
  }
  status convert(const rowpool::detail::convert_job& job) override {
    return rowpool::detail::run_convert(exec_, job);
  }
  status run(const rowpool::detail::strips_job& job) override {
    return rowpool::detail::passes::run(exec_, job);
  }

 private:
  Executor exec_;
};

/// An optimizer with its executor, and with both types erased.
struct update_rule {
  std::string_view name;
  bool elementwise;
  std::span<const std::byte> settings;  ///< Those that ranks can compare.
  backward_options options;
  std::function<status(const trainer&)> check;
  std::function<status(const grouping&, training_step*)> check_gradient;
  std::function<status(const grouping&, training_step*)> in_memory;
  std::function<status(const storage::tiered_tables&, const storage::batch&, const grouping&)>
      in_tiers;
};

template <class Optimizer>
constexpr bool is_elementwise() {
  if constexpr (requires { Optimizer::elementwise; }) {
    return Optimizer::elementwise;
  } else {
    return rowpool::detail::optimizer_list<sgd, adagrad, adam>::number_of<Optimizer>() >= 0;
  }
}

template <class Executor, class Optimizer>
update_rule rule_of(const Executor& exec, const Optimizer& how, const backward_options& options) {
  // Any other may have padding.
  constexpr bool all_floats = rowpool::detail::built_in_optimizers::number_of<Optimizer>() >= 0 &&
                              !std::is_empty_v<Optimizer>;
  // The rank that sends a gradient has clipped it, and all shards check it before any is updated.
  backward_options at_shards = options;
  at_shards.max_gradient = 0;
  at_shards.check_finite = false;
  return {Optimizer::name,
          is_elementwise<Optimizer>(),
          std::as_bytes(std::span(&how, all_floats ? 1 : 0)),
          options,
          [&](const trainer& tables) {
            return rowpool::detail::train::check_optimizer(how, *tables.state());
          },
          [&](const grouping& rows, training_step* step) {
            return rowpool::detail::train::check_gradient(exec, rows, Optimizer::state, step);
          },
          [&, at_shards](const grouping& rows, training_step* step) {
            return update(exec, rows, how, step, at_shards);
          },
          [&, at_shards](const storage::tiered_tables& tiers, const storage::batch& held,
                         const grouping& rows) {
            return tiers.update(exec, held, rows, how, at_shards);
          }};
}

}  // namespace rowpool::dist::detail
