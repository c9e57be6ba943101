#include <rowpool/storage.hpp>

#include "surroundings.hpp"

void plan_by_key(const rp::cpu::executor& exec, const rp::table_view& rows, rp::index_span hashes) {
  const rp::key_index index = rp::key_index::of(hashes).value();  // hashes[i] reads row i
  const rp::plan plan = rp::make_plan(exec, {rows.with_remap(index.remap())}).value();
}

void publish_tiers(const rp::cpu::executor& exec, const rp::storage::tiered_tables& tiers) {
  const rp::io::publish_options small{.layout = rp::row_layout{rp::row_format::int8}};
  tiers.snapshot().value().publish(exec, "model.safetensors", small).throw_if_error();
}
