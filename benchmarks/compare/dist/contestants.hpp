#pragma once

// The DLRM-DCNv2 model in one process, and sharded over a group of ranks.

#include <vector>

#include <rowpool/dist.hpp>
#include <rowpool/rowpool.hpp>
#include <rowpool/workload/generator.hpp>

namespace rowpool::bench {

using optimizer = rowwise_adagrad;

/// Rows whose values depend only on their place in the whole table, with the optimizer's state.
class filled_shards {
 public:
  trained_table add(const dist::shard& part) {
    const auto zeros = [&](std::int64_t columns) {
      table& made = memory_.emplace_back(table::zeros(part.rows, columns, {}).value());
      return view(reinterpret_cast<float*>(made.mutable_view().data), part.rows, columns);
    };
    const tensor_view<float, 2> weights = zeros(part.columns);
    const tensor_view<float, 2> state = zeros(optimizer::state.columns(part.columns));
    for (std::int64_t r = 0; r < part.rows; ++r) {
      const auto base = static_cast<float>((part.first_row + r + part.table) % 1009) / 1009;
      for (int c = 0; c < part.columns; ++c) {
        weights(r, c) = base - static_cast<float>(static_cast<int>(part.first_column) + c) / 128;
      }
      state(r, 0) = 1;
    }
    return {weights, state};
  }

 private:
  std::vector<table> memory_;
};

/// A rank's requests, which it takes in turn, with room for their output.
class request_cycle {
 public:
  request_cycle(workload::data_config shape, std::int64_t count, std::uint64_t seed,
                std::int64_t width)
      : samples(count), values_(table::zeros(count, width, {}).value()) {
    shape.batch.size = count;
    // One seed for all ranks, so that they have the same hot rows.
    auto source = workload::generator::make(shape).value();
    for (std::uint64_t i = 0; i < (seed + 1) * requests_.size(); ++i) {
      requests_[i % requests_.size()] = source.next().value();
    }
    out = view(reinterpret_cast<float*>(values_.mutable_view().data), count, width);
  }

  [[nodiscard]] bags at(std::size_t turn) const {
    return requests_[turn % requests_.size()].view();
  }

  std::int64_t samples;
  tensor_view<float, 2> out;

 private:
  table values_;
  std::array<io::stored_request, 8> requests_;
};

class plain_process {
 public:
  explicit plain_process(const dist::model& whole) {
    for (const dist::table_spec& each : whole.tables) {
      tables.push_back(
          rows_.add({static_cast<int>(tables.size()), 0, 0, each.rows, 0, each.width}));
    }
    trainer_ = make_trainer(exec_, tables, whole.features).value();
  }

  void step(const request_cycle& from, std::size_t turn, bool trains) {
    const bags input = from.at(turn);
    pooled_lookup(exec_, trainer_.forward(), input, from.out).throw_if_error();
    if (trains) {
      const auto bytes =
          grouping_bytes(exec_, trainer_, {input.indices.size(), input.offsets.size()});
      workspace_.resize(static_cast<std::size_t>(bytes.value()));
      const auto grouping =
          group_pooled(exec_, trainer_, input, from.out, {.workspace = workspace_});
      update(exec_, grouping.value(), optimizer{}, &step_).throw_if_error();
    }
  }

  std::vector<trained_table> tables;

 private:
  cpu::executor exec_;
  filled_shards rows_;
  trainer trainer_;
  training_step step_;
  std::vector<std::byte> workspace_;
};

class sharded_ranks {
 public:
  sharded_ranks(MPI_Comm group, const dist::model& whole, const std::vector<dist::shard>& shards,
                const dist::local_shards& own)
      : tables(dist::make_sharded(cpu::executor(), dist::make_mpi_transport(group).value(), whole,
                                  shards, own)
                   .value()) {}

  /// Sends the next turn's ids before it works on this turn's, as a training loop would.
  void step(const request_cycle& from, std::size_t turn, bool trains) {
    const auto send = [&](std::size_t of) {
      return tables.send(from.at(of), from.samples).value();
    };
    const dist::batch current = turn == 0 ? send(0) : next_;
    next_ = send(turn + 1);
    tables.lookup(current, from.out).throw_if_error();
    if (trains) {
      tables.backward(current, from.out, optimizer{}, step_).throw_if_error();
    }
  }

  dist::sharded_tables<cpu::executor> tables;

 private:
  dist::batch next_;
  training_step step_;
};

}  // namespace rowpool::bench
