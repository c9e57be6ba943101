// One operator for each kind of pass, the cache's primitives, and workloads. Items are ids.

#include <rowpool/cache.hpp>
#include <rowpool/ops.hpp>
#include <rowpool/workload.hpp>

#include "benchmarks/kernels/fixture.hpp"

namespace rowpool::bench {
namespace {

struct operands {
  explicit operands(fixture& on)
      : input(on.requests()[0]),
        bag_count(fixture::features * on.batch),
        lengths(on.copy_of(
            std::vector(static_cast<std::size_t>(bag_count), std::int32_t{fixture::bag_size}))),
        ids(view(static_cast<const std::int32_t*>(input.indices.data()), on.ids())),
        out{on.allocate<std::int32_t>(bag_count), on.allocate<std::int32_t>(on.ids())},
        options{on.allocate<std::byte>(ops::workspace_bytes(on.device.exec, on.ids()).value()),
                on.allocate<fault_record>(1).data()} {}

  bags input;
  std::int64_t bag_count;
  index_span lengths;
  ops::any_view ids;
  ops::mutable_sparse_data out;
  ops::options options;
};

/// `prepare(fixture, operands)` returns the call.
template <class Prepare>
void add_operator(const std::string& name, const Prepare& prepare) {
  add("ops/" + name, [=](fixture& on) {
    const operands given(on);
    const auto call = prepare(on, given);
    on.time(on.ids(), given.options.first_fault, [&](std::size_t /*number*/) { return call(); });
  });
}

/// Finds the distinct keys of each request, and then perhaps gives them slots.
void cache_batches(fixture& on, std::optional<cache::policy> policy) {
  const auto& exec = on.device.exec;
  workload::data_config config = on.config();
  config.ids.index_type = workload::integer_type::int64;
  workload::generator source = workload::generator::make(config).value();
  std::array<std::span<const std::int64_t>, 16> keys;
  std::ranges::generate(keys, [&] {
    return on.copy_of(std::get<std::vector<std::int64_t>>(source.next().value().indices));
  });
  const auto wide = [&] { return on.allocate<std::int64_t>(on.ids()); };
  const auto narrow = [&] { return on.allocate<std::int32_t>(on.ids()); };
  const cache::distinct_keys distinct{wide(), wide().data(), narrow()};
  const cache::placement placed{narrow(), wide(), narrow(), wide(), wide().data()};
  const std::span workspace =
      on.allocate<std::byte>(cache::workspace_bytes(exec, on.ids()).value());
  const cache::policy rule = policy.value_or(cache::policy::lru);
  const std::span memory =
      on.allocate<std::byte>(cache::directory_bytes(on.rows / 8, rule).value());
  const cache::directory directory = cache::place_directory(memory, on.rows / 8, rule).value();
  on.time(on.ids(), nullptr, [&](std::size_t number) {
    const status found = cache::unique(exec, keys[number % keys.size()], distinct, workspace);
    return found.ok() && policy ? cache::populate(exec, directory, distinct, placed,
                                                  {.time = static_cast<std::int64_t>(number) + 1,
                                                   .workspace = workspace})
                                : found;
  });
}

/// The smallest call, where a fixed cost shows.
void one_bag(fixture& on, bool attached) {
  const auto& exec = on.device.exec;
  const plan plan = make_plan(exec, {on.random_table(16, {row_format::fp32})}).value();
  const bags all = on.requests()[0];
  const bags input{all.indices, all.offsets.subspan(0, 2)};
  const auto out = on.matrix(1, 16);
  const lookup_options options = on.options_for(bounds_policy::fatal, 0, 0);
  const workload::reporter off;
  constexpr int repeats = 100;
  on.time(repeats, options.first_fault, [&](std::size_t /*number*/) {
    for (int i = 0; i < repeats; ++i) {
      ROWPOOL_TRY(attached ? pooled_lookup(off.attach(exec), plan, input, out, options)
                           : pooled_lookup(exec, plan, input, out, options));
    }
    return status{};
  });
}

}  // namespace

void add_operators() {
  add_operator("complete_cumsum", [](fixture& on, const operands& a) {
    return [&, out = on.allocate<std::int64_t>(on.ids() + 1)] {
      return ops::complete_cumsum(on.device.exec, a.input.indices, out, a.options);
    };
  });
  add_operator("jagged_2d_to_dense", [](fixture& on, const operands& a) {
    const auto out =
        ops::dense_view(on.allocate<float>(a.bag_count * 24 * 64).data(), a.bag_count, 24, 64);
    return [&, out, values = on.matrix(on.ids(), 64)] {
      return ops::jagged_2d_to_dense(on.device.exec, values, a.input.offsets, out, a.options);
    };
  });
  add_operator("segment_sum_csr", [](fixture& on, const operands& a) {
    return [&, values = on.allocate<float>(on.ids()), out = on.allocate<float>(a.bag_count)] {
      return ops::segment_sum_csr(on.device.exec, 1, a.input.offsets, values, out, a.options);
    };
  });
  add_operator("permute_2d_sparse_data", [](fixture& on, const operands& a) {
    return [&, order = on.copy_of(std::vector{2, 0, 3, 1})] {
      return ops::permute_2d_sparse_data(on.device.exec, order, fixture::features,
                                         {a.lengths, a.ids}, a.out, a.options);
    };
  });
  add_operator("block_bucketize", [](fixture& on, const operands& a) {
    const ops::block_sharding halves{2, on.copy_of(std::vector(fixture::features, on.rows / 2))};
    const ops::bucketized out{{on.allocate<std::int32_t>(2 * a.bag_count), a.out.values}};
    return [&, halves, out] {
      return ops::block_bucketize_sparse_features(on.device.exec, halves, {a.lengths, a.ids}, out,
                                                  a.options);
    };
  });
  add_operator("regroup", [](fixture& on, const operands& /*a*/) {
    const ops::regrouping swap =
        ops::make_regrouping(std::vector<std::vector<ops::keyed_block>>{{{"a", 64}, {"b", 192}}},
                             std::vector<std::vector<std::string>>{{"b", "a"}})
            .value();
    return [&on, swap, from = on.matrix(on.batch, 256), to = on.matrix(on.batch, 256)] {
      return ops::permute_pooled_embs(on.device.exec, swap, from, to);
    };
  });
}

void add_caches() {
  add("cache/unique", [](fixture& on) { cache_batches(on, std::nullopt); });
  add("cache/lru", [](fixture& on) { cache_batches(on, cache::policy::lru); });
  add("cache/frequency", [](fixture& on) { cache_batches(on, cache::policy::frequency); });
}

void add_workloads() {
  add("one_bag/plain", [](fixture& on) { one_bag(on, false); });
  add("one_bag/reporter_off", [](fixture& on) { one_bag(on, true); });
  if (chosen_device::is_host) {
    add("workload/generate", [](fixture& on) {
      workload::generator source = workload::generator::make(on.config()).value();
      on.time(on.ids(), nullptr, [&](std::size_t /*number*/) { return source.next().status(); });
    });
    add("workload/estimate", [](fixture& on) {
      const bags input = on.requests()[0];
      on.time(on.ids(), nullptr, [&](std::size_t /*number*/) {
        return workload::estimate_ids(input.indices, on.rows).status();
      });
    });
  }
}

}  // namespace rowpool::bench
