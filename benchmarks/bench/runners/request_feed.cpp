#include "benchmarks/bench/runners/request_feed.hpp"

#include "benchmarks/bench/report/report.hpp"

namespace rowpool::bench {

storage::tier_options request_feed::options_for(const lookup_setup& setup) {
  const store_flags& flags = setup.options.store;
  storage::tier_options tiers{.batch_indices = setup.first.view().indices.size()};
  tiers.cache_rows =
      flags.cache_rows_of(setup.load.tables.rows()).value_or(flags.in_place ? 0 : tiers.cache_rows);
  tiers.host_cache_rows = flags.host_cache_rows;
  tiers.policy = flags.policy.value_or(tiers.policy);
  return tiers;
}

status request_feed::start(const io::stored_request& source, prefetched& into) const {
  into = {nullptr, {}, std::vector<std::int64_t>(setup_.load.features.size())};
  const lookup_options options{.bounds = setup_.options.bounds, .fault_counts = into.faults};
  result<storage::batch> made = vbe_ ? tiers_.prefetch(source.view(), *vbe_, options)
                                     : tiers_.prefetch(source.view(), options);
  ROWPOOL_TRY(made.status());
  into.source = &source;
  into.batch = std::move(*made);
  return {};
}

result<request> request_feed::take(std::size_t number) {
  const std::vector<io::stored_request>& all = setup_.load.requests;
  const io::stored_request& wanted = all[number % all.size()];
  current_ = std::exchange(next_, {});
  ROWPOOL_TRY(current_.source == &wanted ? status{} : start(wanted, current_));
  if (prefetches()) {
    ROWPOOL_TRY(start(all[(number + 1) % all.size()], next_));
  }
  return current_.batch.wait();
}

void request_feed::describe(report& out) const {
  const storage::tier_statistics found = tiers_.statistics();
  const std::string policy(
      detail::name_of(options_for(setup_).policy, cache::detail::policy_names));
  setup_.load.store->describe(out);
  out.line("cache",
           fmt::format("{} rows, {}: {:.1f}% hits, {} read, {} written", grouped(found.cache_rows),
                       policy, 100 * hit_rate(found.cache),
                       counted(found.cache.misses, "row", "rows"), grouped(found.rows_written)));
  out.field("cache_rows", found.cache_rows);
  out.field("policy", policy);
  out.field("prefetch", prefetches());
  out.field("hit_rate", hit_rate(found.cache));
  out.field("misses", found.cache.misses);
  out.field("host_hits", found.host_hits);
  out.field("rows_written", found.rows_written);
}

}  // namespace rowpool::bench
