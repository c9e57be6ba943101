#include "tests/dist/rig.hpp"

#include <cmath>
#include <deque>

#if defined(ROWPOOL_TEST_NCCL)
#include <rowpool/dist/nccl.hpp>

#include "tests/dist/nccl_stand_in.hpp"
#endif

namespace rowpool::test {
namespace {

std::int64_t width_of(const dist::model& whole, const feature& each) {
  return whole.tables.data()[each.table].width;
}

template <class T>
void extend(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int world_ranks() {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return ranks;
}

std::shared_ptr<dist::transport> link_of(int ranks, std::uint64_t seed) {
  static std::deque<MPI_Comm> groups;
  MPI_Comm& group = groups.emplace_back();
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() < ranks ? 0 : MPI_UNDEFINED, 0, &group);
  if (group == MPI_COMM_NULL) {
    return nullptr;
  }
#if defined(ROWPOOL_TEST_NCCL)
  if (seed % 2 == 1) {
    nccl.is_non_blocking = seed % 4 == 3;
    return dist::make_nccl_transport(reinterpret_cast<ncclComm_t>(&group)).value();
  }
#endif
  return dist::make_mpi_transport(
             group, seed % 4 == 2 ? dist::mpi_options{.message_bytes = 61} : dist::mpi_options{})
      .value();
}

void check_same_error(const status& outcome, errc code,
                      std::initializer_list<std::string_view> words) {
  check_error(outcome, code, words);
  std::string first = outcome.message();
  first.resize(2000);
  const std::string own = first;
  MPI_Bcast(first.data(), 2000, MPI_CHAR, 0, MPI_COMM_WORLD);
  CHECK(own == first);
}

void check_close(const floats& found, const floats& expected, float tolerance) {
  REQUIRE(found.size() == expected.size());
  std::size_t i = 0;
  const auto agrees = [&](float a, float b) {
    return tolerance == 0 || std::isnan(b) ? detail::to_bits(a) == detail::to_bits(b)
                                           : std::abs(a - b) <= tolerance * (1 + std::abs(b));
  };
  while (i < found.size() && agrees(found[i], expected[i])) {
    ++i;
  }
  INFO("value " << i << " is " << (i < found.size() ? found[i] : 0) << "; expected "
                << (i < found.size() ? expected[i] : 0));
  CHECK(i == found.size());
}

rank_batch rank_batch::random(const dist::model& whole, std::uint64_t seed, std::int64_t samples) {
  dice random(seed);
  rank_batch made{samples};
  for (const feature& each : whole.features) {
    lists& own = made.features.emplace_back();
    const std::int64_t rows = whole.tables.data()[each.table].rows;
    const bool weighted = random.one_in(2);
    for (std::int64_t bag = 0; bag < samples; ++bag) {
      own.lengths.push_back(static_cast<int>(random.between(0, 6)));
      for (int i = 0; i < own.lengths.back(); ++i) {
        own.ids.push_back(rows == 0 || random.one_in(12) ? pruned : random.between(0, rows - 1));
        own.weights.resize(weighted ? own.ids.size() : 0, 1 + random.real() / 2);
      }
    }
    own.gradient =
        random.reals((whole.sequence ? std::ssize(own.ids) : samples) * width_of(whole, each));
  }
  return made;
}

rank_batch rank_batch::of_every_row(const dist::model& whole) {
  rank_batch made{60};
  for (const feature& each : whole.features) {
    const std::int64_t rows = std::min(whole.tables.data()[each.table].rows, made.samples);
    made.features.push_back({from_to(0, rows), ints(static_cast<std::size_t>(rows), 1), {}, {}});
    made.features.back().lengths.resize(static_cast<std::size_t>(made.samples));
  }
  return made;
}

void rank_batch::append(const rank_batch& other) {
  samples += other.samples;
  features.resize(other.features.size());
  for (std::size_t f = 0; f < features.size(); ++f) {
    extend(features[f].ids, other.features[f].ids);
    extend(features[f].lengths, other.features[f].lengths);
    extend(features[f].gradient, other.features[f].gradient);
    extend(features[f].weights, other.features[f].weights);
    features[f].weights.resize(features[f].ids.size(), 1);
  }
}

dist::model random_model(std::uint64_t seed, const model_choices& choices) {
  dice random(seed);
  dist::model made{.sequence = choices.sequence, .wire = choices.wire};
  for (std::int64_t t = 0, count = random.between(3, 5); t < count; ++t) {
    made.tables.push_back(
        {.name = detail::concat("table", t),
         .rows = random.one_in(12) ? 0 : random.between(1, 60),
         .width = random.between(1, 70),
         .layout = choices.trains ? row_layout{} : random.pick(writable_layouts()),
         .partition = choices.partitions[(seed + made.tables.size()) % choices.partitions.size()]});
    dist::table_spec& table = made.tables.back();
    table.width = width_for(table.layout, table.width);
    table.in_store =
        table.rows > 0 && table.layout.scales != scale_placement::separate && random.one_in(4);
  }
  std::int64_t column = 0;
  for (std::int64_t f = 0, count = std::ssize(made.tables) + 2; f < count; ++f) {
    feature& each = made.features.emplace_back();
    each.table = static_cast<int>((f + 1) % std::ssize(made.tables));
    const bool by_rows = made.tables.data()[each.table].partition == dist::partition::row_wise;
    each.pooling = static_cast<pooling>(random.between(0, by_rows ? 1 : 2));
    each.weighting = each.pooling == pooling::mean && random.one_in(2) ? weighting::normalize
                     : random.one_in(4)                                ? weighting::ignore
                                                                       : weighting::scale;
    each.padding_index = random.one_in(3) ? std::optional(random.between(0, 3)) : std::nullopt;
    if (made.tables.data()[each.table].rows > 0 && made.features.size() % 3 == 0) {
      each.transform = column % 2 == 0 ? id_transform::hash : id_transform::modulo;
    }
    each.column = column + random.between(0, 1);
    column = *each.column + width_of(made, each);
  }
  return made;
}

std::vector<dist::shard> random_shards(const dist::model& whole, std::uint64_t seed, int ranks) {
  dice random(seed);
  std::vector<dist::shard> made;
  for (int t = 0; t < std::ssize(whole.tables); ++t) {
    const dist::table_spec& table = whole.tables.data()[t];
    const std::int64_t unit = std::max(block_width(table.layout.format), 4);
    dist::shard rest{t, 0, 0, table.rows, 0, table.width};
    for (int cuts = 0;; ++cuts) {
      dist::shard part = rest;
      part.rank = static_cast<int>(random.between(0, ranks - 1));
      if (cuts < 3 && table.partition == dist::partition::row_wise && rest.rows > 1) {
        part.rows = random.between(1, rest.rows - 1);
      } else if (cuts < 2 && table.partition == dist::partition::column_wise &&
                 rest.columns > unit) {
        part.columns = unit * random.between(1, (rest.columns - 1) / unit);
      }
      made.insert(made.begin() + random.between(0, std::ssize(made)), part);
      if (part.rows < rest.rows) {
        rest.first_row += part.rows;
        rest.rows -= part.rows;
      } else if (part.columns < rest.columns) {
        rest.first_column += part.columns;
        rest.columns -= part.columns;
      } else {
        break;
      }
    }
  }
  return made;
}

trained_table ranks_rig::copy_in(const table_view& rows, std::optional<state_layout> state) {
  const mutable_table_view copy = on.copy_of(rows);
  if (!state) {
    return trained_table::frozen(copy);
  }
  const std::int64_t columns = state->columns(rows.width);
  return {copy, view(on.allocate<float>(rows.rows * columns).data(), rows.rows, columns)};
}

void ranks_rig::store(const std::vector<table_view>& parts, state_layout state,
                      std::uint64_t seed) {
  storage::schema schema{.seed = seed};
  for (const table_view& each : parts) {
    row_layout inside = each.layout;
    inside.scales = scale_placement::back;
    schema.tables.push_back({detail::concat("part", schema.tables.size()), each.rows, each.width,
                             inside, state.columns(each.width), true});
  }
  own.store = storage::make_memory_store(schema).value();
  own.tiers = {.cache_rows = 32 * std::ssize(parts), .batch_indices = 8000};
  for (int t = 0; t < std::ssize(parts); ++t) {
    const storage::table_spec& spec = schema.tables.data()[t];
    std::vector<std::byte> records(static_cast<std::size_t>(*spec.rows * spec.record_bytes()));
    mutable_table_view rows(records.data(), *spec.rows, spec.width, spec.layout);
    rows.row_stride = spec.record_bytes();
    require_ok(quantize_into(default_executor(), parts.data()[t], rows));
    require_ok(own.store->put({t, from_to(0, *spec.rows), records}));
  }
}

ranks_rig::ranks_rig(dist::model given, std::vector<dist::shard> parts, int rank,
                     std::uint64_t seed, std::optional<state_layout> state)
    : whole(std::move(given)), shards(std::move(parts)), rank_(rank) {
  dice random(seed);
  std::vector<table> on_host;
  std::vector<trained_table> copies;
  for (const dist::table_spec& each : whole.tables) {
    const floats values = random.reals(each.rows * each.width);
    on_host.push_back(quantize(view(values.data(), each.rows, each.width), each.layout).value());
    copies.push_back(copy_in(on_host.back().view(), state));
  }
  alone_ = make_trainer(on.device.exec, copies, whole.features).value();
  std::vector<table_view> stored;
  for (const dist::shard& each : shards) {
    const table_view rows = dist::view_shard(on_host.data()[each.table].view(), each).value();
    if (each.rank == rank && whole.tables.data()[each.table].in_store) {
      own.rows.emplace_back(dist::stored_shard{static_cast<int>(stored.size())});
      stored.push_back(rows);
    } else if (each.rank == rank) {
      own.rows.emplace_back(copy_in(rows, state));
    }
  }
  if (!stored.empty()) {
    store(stored, state.value_or(state_layout{}), seed);
  }
}

std::vector<feature_bags> ranks_rig::request_of(const rank_batch& given) {
  std::vector<feature_bags> made;
  made.reserve(given.features.size());
  for (const rank_batch::lists& each : given.features) {
    made.push_back({.indices = on.copy_of(each.ids),
                    .lengths = on.copy_of(each.lengths),
                    .weights = on.copy_of(each.weights)});
  }
  return made;
}

tensor_view<float, 2> ranks_rig::output_for(const rank_batch& given) {
  std::int64_t rows = whole.sequence ? 0 : given.samples;
  for (const rank_batch::lists& each : given.features) {
    rows += whole.sequence ? std::ssize(each.ids) : 0;
  }
  const plan& run = alone_.forward();
  const std::int64_t columns = (whole.sequence ? run.sequence_width() : run.width()) + 1;
  return view(on.copy_of(floats(static_cast<std::size_t>(rows * columns), nan)).data(), rows,
              columns);
}

tensor_view<float, 2> ranks_rig::gradient_of(const rank_batch& given) {
  const tensor_view<float, 2> made = output_for(given);
  floats values = read(made);
  std::int64_t row = 0;
  for (std::size_t f = 0; f < given.features.size(); ++f) {
    const floats& own_values = given.features[f].gradient;
    const std::int64_t width = width_of(whole, whole.features[f]);
    const std::int64_t column =
        whole.sequence ? 0 : alone_.forward().features()[f].column.value_or(0);
    row = whole.sequence ? row : 0;
    for (auto from = own_values.begin(); from != own_values.end(); from += width, ++row) {
      std::copy_n(from, width, values.begin() + row * made.shape[1] + column);
    }
  }
  on.device.copy(made.data, values.data(), values.size() * sizeof(float));
  return made;
}

floats ranks_rig::read(const tensor_view<float, 2>& matrix) const {
  return on.read(std::span(matrix.data, static_cast<std::size_t>(matrix.size())));
}

floats ranks_rig::look_up(const tables& sharded, const dist::batch& sent, const rank_batch& given) {
  const tensor_view<float, 2> out = output_for(given);
  require_ok(sharded.lookup(sent, out));
  return read(out);
}

floats ranks_rig::look_up(const tables& sharded, const rank_batch& given) {
  return look_up(sharded, sharded.send(request_of(given), given.samples).value(), given);
}

floats ranks_rig::look_up_alone(const rank_batch& given, bounds_policy bounds) {
  const auto exec = on.device.exec;
  const plan& run = alone_.forward();
  const lookup_options options = on.options_for(bounds, std::ssize(whole.features),
                                                workspace_bytes(exec, run, {8000, 8000}).value());
  const tensor_view<float, 2> out = output_for(given);
  require_ok(whole.sequence ? sequence_lookup(exec, run, request_of(given), out, options)
                            : pooled_lookup(exec, run, request_of(given), out, options));
  require_ok(on.fault_in(options.first_fault));
  return read(out);
}

rank_batch ranks_rig::batch_of(int rank, std::int64_t step) const {
  return rank_batch::random(whole, static_cast<std::uint64_t>(100 * step + rank),
                            (5 * rank + 3 * step + 7) % 4 * 5);
}

grouping ranks_rig::group_alone(int ranks, std::int64_t step) {
  rank_batch all;
  for (int rank = 0; rank < ranks; ++rank) {
    all.append(batch_of(rank, step));
  }
  const auto exec = on.device.exec;
  const lookup_options options = on.options_for(bounds_policy::fatal, std::ssize(whole.features),
                                                grouping_bytes(exec, alone_, {8000, 8000}).value());
  return (whole.sequence ? group_sequence(exec, alone_, request_of(all), gradient_of(all), options)
                         : group_pooled(exec, alone_, request_of(all), gradient_of(all), options))
      .value();
}

}  // namespace rowpool::test
