#include "benchmarks/compare/kernels/race.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/lookup/lookup.hpp>
#include <rowpool/lookup/tune.hpp>
#include <rowpool/ops/score.hpp>
#include <rowpool/tables/key_index.hpp>

#include "src/harness/timing.hpp"

namespace rowpool::bench {
namespace {

/// Enough calls for a steady median, in about the same time for every case.
std::int64_t turns_for(const traffic& load, std::int64_t bytes, std::int64_t least) {
  const std::int64_t a_call = load.mean_indices() * (load.tables()[0].row_stride + 128);
  return std::clamp<std::int64_t>(bytes / a_call, least, 100 * least);
}

contestant rowpool_with(const traffic& load, const plan& tables) {
  const bool has_keys = tables.tables()[0].remap.kind == remap_kind::keys;
  return {"", [&load, tables, has_keys](const race_request& request, std::byte* out) {
            const cpu::executor exec;
            if (load.shape().call == race_call::scores) {
              ops::score(exec, tables, load.queries(), {request.indices, request.offsets},
                         {reinterpret_cast<float*>(out), request.indices.size()})
                  .throw_if_error();
            } else if (load.shape().is_sequence()) {
              const mutable_table_view rows(out, std::ssize(request.indices),
                                            tables.sequence_width(), load.out_layout());
              sequence_lookup(exec, tables, request.view(), rows).throw_if_error();
            } else {
              const tensor_view<float, 2> pooled{reinterpret_cast<float*>(out),
                                                 {load.shape().batch, tables.width()},
                                                 {tables.width(), 1}};
              pooled_lookup(exec, tables, has_keys ? request.by_key() : request.view(), pooled)
                  .throw_if_error();
            }
          }};
}

contestant fastest(traffic& load, const std::vector<contestant>& all) {
  const std::vector<double> seconds = take_turns(load, all, turns_for(load, 64 * mib, 7));
  return all.data()[std::ranges::min_element(seconds) - seconds.begin()];
}

void check_agreement(traffic& load, const contestant& ours, const contestant& theirs) {
  const race_request request = load.draw();
  table own = load.make_output();
  table other = load.make_output();
  ours.run(request, own.mutable_view().data);
  theirs.run(request, other.mutable_view().data);
  for (std::int64_t row = 0; row < own.view().rows; ++row) {
    for (std::int64_t column = 0; column < own.view().width; ++column) {
      const float found = detail::decode_value(own.view(), row, column);
      const float expected = detail::decode_value(other.view(), row, column);
      if (!(std::abs(found - expected) < 1e-4F)) {
        throw error(errc::invalid_argument, fmt::format("result {}, {} is {}, and the peer's is {}",
                                                        row, column, found, expected));
      }
    }
  }
}

plan plan_for(traffic& load, bool tuned) {
  plan tables = make_plan(cpu::executor{}, load.tables()).value();
  if (!tuned) {
    return tables;
  }
  const race_request sample = load.draw();
  return tune(cpu::executor{}, tables, sample.view(), {load.shape().is_sequence()}).value();
}

race_case duel(traffic& load, std::string_view group, const contestant& ours,
               const contestant& theirs) {
  const std::vector<double> seconds =
      take_turns(load, std::array{ours, theirs}, turns_for(load, 384 * mib, 31));
  return {std::string(group),  load.shape().name_in(load.tables()[0].layout.format),
          load.mean_indices(), seconds[0],
          seconds[1],          {},
          theirs.setting};
}

race_case duel_with_fastest(traffic& load, std::string_view group, const contestant& ours,
                            const std::vector<contestant>& peers) {
  const contestant theirs = fastest(load, peers);
  check_agreement(load, ours, theirs);
  return duel(load, group, ours, theirs);
}

}  // namespace

std::vector<double> take_turns(traffic& load, std::span<const contestant> all, std::int64_t turns) {
  // The first turns bring in the outputs' pages and the hot rows.
  const std::int64_t untimed = 1 + turns / 8;
  std::vector<race_request> requests(static_cast<std::size_t>(untimed + turns) * all.size());
  std::ranges::generate(requests, [&] { return load.draw(); });
  std::vector<table> outputs(all.size());
  std::ranges::generate(outputs, [&] { return load.make_output(); });
  std::vector<std::vector<double>> seconds(all.size());
  std::vector<std::size_t> order(all.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  random_stream random(1, 1);
  const race_request* next = requests.data();
  for (std::int64_t turn = -untimed; turn < turns; ++turn) {
    // Nobody always inherits the same cache.
    random.shuffle(std::span(order));
    for (const std::size_t who : order) {
      std::byte* out = outputs[who].mutable_view().data;
      const double taken = seconds_of([&] { all[who].run(*next++, out); });
      if (turn >= 0) {
        seconds[who].push_back(taken);
      }
    }
  }
  std::vector<double> medians(all.size());
  std::ranges::transform(seconds, medians.begin(), median);
  return medians;
}

race_case race_kernels(traffic& load, bool tuned) {
  const plan tables = plan_for(load, tuned);
  const std::array all{rowpool_with(load, tables), fastest(load, fbgemm_contestants(load)),
                       fastest(load, floor_contestants(load))};
  check_agreement(load, all[0], all[1]);
  const std::vector<double> seconds = take_turns(load, all, turns_for(load, 384 * mib, 31));
  const std::string own = detail::describe_kernels(tables, 0);
  return {.group = std::string(load.shape().group),
          .name = load.shape().name_in(load.tables()[0].layout.format),
          .indices = load.mean_indices(),
          .rowpool_s = seconds[0],
          .peer_s = seconds[1],
          .floor_s = seconds[2],
          .settings = fmt::format("Rowpool: {}; FBGEMM: {}; floor: {}",
                                  own.substr(own.rfind(", ") + 2), all[1].setting, all[2].setting)};
}

std::array<race_case, 2> race_hashed(traffic& load, bool tuned) {
  const table_view rows = load.tables()[0];
  std::vector<std::int64_t> keys(static_cast<std::size_t>(rows.rows));
  std::ranges::generate(keys, [row = 0]() mutable { return key_of(row++); });
  const key_index index = key_index::of(keys).value();
  plan keyed = make_plan(cpu::executor{}, {rows.with_remap(index.remap())}).value();
  if (tuned) {
    const race_request sample = load.draw();
    keyed = tune(cpu::executor{}, keyed, sample.by_key()).value();
  }
  const std::array all{
      rowpool_with(load, keyed),
      fastest(load, map_contestants(load, fastest(load, fbgemm_contestants(load)))),
      rowpool_with(load, make_plan(cpu::executor{}, {rows}).value())};
  check_agreement(load, all[0], all[1]);
  const std::vector<double> seconds = take_turns(load, all, turns_for(load, 384 * mib, 31));
  const std::string name(load.shape().name);
  return {{{"hashed", name, load.mean_indices(), seconds[0], seconds[1], {}, all[1].setting},
           {"hashed-own", name, load.mean_indices(), seconds[0], seconds[2]}}};
}

std::array<race_case, 2> race_blocks(traffic& load, bool tuned) {
  const contestant ours = rowpool_with(load, plan_for(load, tuned));
  const race_case plain =
      duel_with_fastest(load, "blocks-plain", ours, plain_block_contestants(load));
  const std::vector<contestant> ggml = ggml_contestants(load);
  race_case first = ggml.empty() ? plain : duel_with_fastest(load, "", ours, ggml);
  first.group = "blocks";
  first.settings += ggml.empty() ? ", since ggml is not linked" : "";
  return {first, plain};
}

race_case race_own_formats(traffic& load, traffic& other, bool tuned) {
  return duel(load, load.shape().group, rowpool_with(load, plan_for(load, tuned)),
              rowpool_with(other, plan_for(other, tuned)));
}

race_case race_scores(traffic& load) {
  const plan rows = plan_for(load, false);
  return duel_with_fastest(load, load.shape().group, rowpool_with(load, rows),
                           eigen_contestants(load, rows));
}

}  // namespace rowpool::bench
