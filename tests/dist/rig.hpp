#pragma once

// A sharded model beside the same model in one process. All ranks make the same random choices.

#include <optional>

#include <rowpool/dist.hpp>

#include "tests/support/device.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {

#if defined(ROWPOOL_TEST_CUDA)
inline constexpr std::uint64_t dist_seeds = 4;
#else
inline constexpr std::uint64_t dist_seeds = 40;
#endif

int world_rank();
int world_ranks();

/// Of the first `ranks` ranks, and null on the others. The seed picks among the transports.
std::shared_ptr<dist::transport> link_of(int ranks, std::uint64_t seed = 0);

/// Checks that a collective call failed, with the same words on every rank of the world.
void check_same_error(const status& outcome, errc code,
                      std::initializer_list<std::string_view> words);

void check_close(const floats& found, const floats& expected, float tolerance);

/// One rank's request, and the gradient of each feature's results.
struct rank_batch {
  struct lists {
    longs ids;
    ints lengths;
    floats weights;
    floats gradient;
  };

  static rank_batch random(const dist::model& whole, std::uint64_t seed, std::int64_t samples);
  /// A bag for each row of each table, or for the first rows of a large one.
  static rank_batch of_every_row(const dist::model& whole);
  void append(const rank_batch& other);

  std::int64_t samples = 0;
  std::vector<lists> features{};
};

struct model_choices {
  bool trains = false;
  bool sequence = false;
  row_format wire = row_format::fp32;
  std::vector<dist::partition> partitions{dist::partition::table_wise, dist::partition::row_wise,
                                          dist::partition::column_wise};
};

dist::model random_model(std::uint64_t seed, const model_choices& choices);

/// Uneven, and on any ranks, as each table's `partition` says.
std::vector<dist::shard> random_shards(const dist::model& whole, std::uint64_t seed, int ranks);

class ranks_rig {
 public:
  using tables = dist::sharded_tables<decltype(tested_device::exec)>;

  /// Tables that are `in_store` get stored shards. With no `state`, all are frozen.
  ranks_rig(dist::model given, std::vector<dist::shard> parts, int rank, std::uint64_t seed,
            std::optional<state_layout> state);

  [[nodiscard]] result<tables> make(const std::shared_ptr<dist::transport>& link) const {
    return dist::make_sharded(on.device.exec, link, whole, shards, own);
  }

  /// These are in the device's memory.
  std::vector<feature_bags> request_of(const rank_batch& given);
  tensor_view<float, 2> output_for(const rank_batch& given);
  tensor_view<float, 2> gradient_of(const rank_batch& given);
  [[nodiscard]] floats read(const tensor_view<float, 2>& matrix) const;

  floats look_up(const tables& sharded, const dist::batch& sent, const rank_batch& given);
  floats look_up(const tables& sharded, const rank_batch& given);
  floats look_up_alone(const rank_batch& given, bounds_policy bounds = bounds_policy::fatal);

  /// The batch of a rank in a step. Some have no samples.
  [[nodiscard]] rank_batch batch_of(int rank, std::int64_t step) const;

  /// Takes the same steps on the shards, if given, and in one process, if asked to.
  template <class Optimizer>
  void train(const tables* sharded, int ranks, const Optimizer& how, training_step& step, int steps,
             bool alone = true) {
    for (dist::batch next; steps > 0; --steps) {
      if (alone) {
        const std::span<training_step> own_step = on.copy_of(std::vector{step});
        require_ok(
            update(on.device.exec, group_alone(ranks, step.count), how, own_step.data(), updating));
      }
      if (sharded == nullptr) {
        ++step.count;
        continue;
      }
      const auto send = [&](std::int64_t number) {
        const rank_batch given = batch_of(rank_, number);
        return sharded->send(request_of(given), given.samples).value();
      };
      const dist::batch now = detail::internals::state_of(next) ? next : send(step.count);
      next = steps > 1 ? send(step.count + 1) : dist::batch();
      sharded->prefetch(next);
      require_ok(
          sharded->backward(now, gradient_of(batch_of(rank_, step.count)), how, step, updating));
    }
  }

  device_arrays on;
  dist::model whole;
  std::vector<dist::shard> shards;
  dist::local_shards own;
  backward_options updating{.stochastic_rounding = false};

 private:
  trained_table copy_in(const table_view& rows, std::optional<state_layout> state);
  void store(const std::vector<table_view>& parts, state_layout state, std::uint64_t seed);
  grouping group_alone(int ranks, std::int64_t step);

  int rank_;
  trainer alone_;
};

/// A table in memory and a row-wise one in stores, for SGD.
inline ranks_rig memory_and_store(row_format wire = row_format::fp32) {
  const dist::model whole{{{"users", 30, 3},
                           {.name = "items",
                            .rows = 40,
                            .width = 4,
                            .partition = dist::partition::row_wise,
                            .in_store = true}},
                          {{0}, {1}},
                          false,
                          wire};
  return {whole, dist::plan_shards(whole, {.ranks = world_ranks()}).value(), world_rank(), 1,
          sgd::state};
}

}  // namespace rowpool::test
