// The kernels and memsets of whole calls, at sizes that need many blocks.

#include <rowpool/cache.hpp>
#include <rowpool/ops.hpp>

#include "tests/cuda/fixture.hpp"

namespace rowpool::test {
namespace {

/// 26 features of 512 bags of 3 ids.
struct launched_request {
  static constexpr std::int64_t features = 26;
  static constexpr std::int64_t batch = 512;
  static constexpr std::int64_t bag_count = features * batch;
  static constexpr std::int64_t id_count = 3 * bag_count;

  gpu on;
  std::span<std::int32_t> lengths = on.put(ints(bag_count, 3));
  std::span<std::int32_t> ids = on.put(ints(id_count, 5));
  std::span<std::int32_t> offsets = on.put(ints(bag_count + 1));
  ops::options options{.workspace = bytes(ops::workspace_bytes(on.exec, 4 * id_count)),
                       .first_fault = on.record.data()};

  launched_request() { require_ok(ops::complete_cumsum(on.exec, lengths, offsets, options)); }

  std::span<std::byte> bytes(const result<std::int64_t>& count) {
    return on.put(std::vector(static_cast<std::size_t>(count.value()), std::byte{0xEE}));
  }

  /// Replays the calls too, which must find no fault.
  template <class Calls>
  std::int64_t operations(const Calls& calls) {
    const graph captured(on.stream, calls);
    captured.replay();
    require_ok(on.outcome());
    return captured.operations();
  }
};

TEST_CASE("a lookup of short bags is a memset and a kernel, and a backward pass 7 of them") {
  launched_request in;
  const cuda::executor exec = in.on.exec;
  table weights = table::zeros(exec, 100'000, 4, {row_format::fp32}).value();
  const trainer learner = make_trainer(exec, {trained_table(weights.mutable_view())},
                                       std::vector<feature>(launched_request::features, {0}))
                              .value();
  const request_limits limits{launched_request::id_count, launched_request::bag_count};
  const bags input{in.ids, in.offsets};
  const auto out = view(in.on.put(floats(4 * launched_request::bag_count)).data(),
                        launched_request::batch, 4 * launched_request::features);
  lookup_options options = in.on.options(learner.forward(), limits);
  options.fault_counts = in.on.put(longs(launched_request::features, 9));
  options.longest_bag = 3;
  CHECK(in.operations(
            [&] { return pooled_lookup(exec, learner.forward(), input, out, options); }) == 2);
  CHECK(in.on.read(options.fault_counts) == longs(launched_request::features, 0));

  options.workspace = in.bytes(grouping_bytes(exec, learner, limits));
  training_step* step = in.on.put(std::vector<training_step>(1)).data();
  CHECK(in.operations([&] {
    return update(exec, group_pooled(exec, learner, input, out, options).value(), sgd{}, step);
  }) <= 7);
}

TEST_CASE("operators join their checks and scans") {
  launched_request in;
  const cuda::executor exec = in.on.exec;
  constexpr std::int64_t id_count = launched_request::id_count;
  CHECK(in.operations(
            [&] { return ops::complete_cumsum(exec, in.lengths, in.offsets, in.options); }) <= 3);
  CHECK(in.on.read(in.offsets).back() == id_count);

  const auto moved = view(in.on.put(ints(id_count)).data(), id_count);
  const ops::sparse_data given{in.lengths, view(in.ids.data(), id_count)};
  const auto first_only = in.on.put(ints(launched_request::features, 0));
  const auto lengths = in.on.put(ints(4 * launched_request::bag_count));
  CHECK(in.operations([&] {
    return ops::permute_2d_sparse_data(exec, first_only, launched_request::features, given,
                                       {lengths.first(launched_request::bag_count), moved},
                                       in.options);
  }) <= 5);
  const auto block_sizes = in.on.put(ints(launched_request::features, 4));
  CHECK(in.operations([&] {
    return ops::block_bucketize_sparse_features(exec, {.ranks = 4, .block_sizes = block_sizes},
                                                given, {{lengths, moved}}, in.options);
  }) <= 6);
  CHECK(in.on.read(lengths)[launched_request::bag_count] == 3);
  CHECK(in.on.read(std::span(moved.data, id_count)) == ints(id_count, 1));
}

TEST_CASE("unique and populate are 14 operations, whatever the bits of their keys") {
  launched_request in;
  const cuda::executor exec = in.on.exec;
  constexpr std::int64_t count = launched_request::id_count;
  const auto workspace = in.bytes(cache::workspace_bytes(exec, count));
  const auto memory = in.on.put(std::vector<std::byte>(
      static_cast<std::size_t>(cache::directory_bytes(count, cache::policy::lru).value())));
  const cache::directory directory =
      cache::place_directory(memory, count, cache::policy::lru).value();
  const auto keys = in.on.put(longs(count, 5));
  const auto counts = in.on.put(longs(2));
  const cache::distinct_keys distinct{in.on.put(longs(count)), counts.data()};
  const cache::placement placed{in.on.put(ints(count)), in.on.put(longs(count)),
                                in.on.put(ints(count)), in.on.put(longs(count)), &counts[1]};
  CHECK(in.operations([&] {
    ROWPOOL_TRY(cache::unique(exec, keys, distinct, workspace));
    return cache::populate(exec, directory, distinct, placed, {.time = 1, .workspace = workspace});
  }) <= 14);
  CHECK(in.on.read(counts) == longs{1, 1});
}

TEST_CASE("of the bad entries that several blocks find, the first is reported") {
  launched_request in;
  ints lengths(launched_request::bag_count, 3);
  lengths[12'000] = lengths[9'000] = lengths[5'000] = -4;
  in.on.write(in.lengths, lengths);
  require_ok(ops::lengths_range(in.on.exec, in.lengths, in.ids, in.options));
  check_mentions(in.on.record.read(in.on.stream)[0].message(), {"lengths[5000]", "-4"});
  CHECK(in.on.read(in.ids) == ints(launched_request::id_count, 5));
}

}  // namespace
}  // namespace rowpool::test
