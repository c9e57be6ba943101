#include <string>
#include <vector>

#include <rowpool/hashed.hpp>
#include <rowpool/io.hpp>
#include <rowpool/storage.hpp>

#include "surroundings.hpp"

void plan_by_key(const rp::cpu::executor& exec, const rp::table_view& rows, rp::index_span hashes) {
  const rp::key_index index = rp::key_index::of(hashes).value();  // hashes[i] reads row i
  const rp::plan plan = rp::make_plan(exec, {rows.with_remap(index.remap())}).value();
}

void train_by_key(const rp::cpu::executor& exec, const rp::request& input, matrix_view out) {
  const rp::hashed_spec spec{.width = 64, .state_columns = 1, .admission = {.min_count = 2}};
  const rp::hashed_table items = rp::hashed_table::make(exec, spec).value();
  const rp::trainer trainer = rp::make_trainer(exec, {items}).value();

  // In each step, before the lookup, the grouping and the update:
  rp::admit(exec, trainer, input).status().throw_if_error();
  rp::pooled_lookup(exec, trainer.forward(), input, out).throw_if_error();
}

void publish_trainer(const rp::cpu::executor& exec, const rp::trainer& trainer) {
  const std::vector<std::string> names{"items"};
  const rp::io::publish_options small{.layout = rp::row_layout{rp::row_format::int8}};
  rp::io::publish(exec, "model", trainer, names, small).throw_if_error();

  // The trainer, after more steps:
  rp::io::publish(exec, "delta-1", trainer, names, {.since = "model"}).throw_if_error();
}

void follow_trainer(const rp::cpu::executor& exec) {
  const rp::live_plan live =
      rp::io::make_live_plan(exec, rp::io::open_model(exec, "model").value()).value();
  rp::io::apply_delta(exec, live, "delta-1").throw_if_error();
}
