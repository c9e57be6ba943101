#include <iostream>

#include <rowpool/io.hpp>
#include <rowpool/ops.hpp>
#include <rowpool/storage.hpp>
#include <rowpool/workload.hpp>

#include "surroundings.hpp"

void show_tuning(const rp::cpu::executor& exec, const rp::plan& plan, const rp::request& sample) {
  const rp::plan tuned = rp::tune(exec, plan, sample).value();
  std::cout << tuned.describe();  // ... prefetch 32 rows ahead (tuned: nearer)
}

void pad(const rp::cpu::executor& exec, rp::index_span lengths, std::span<int> offsets,
         const float* rows, std::int64_t total, float* out, std::int64_t batch) {
  // Lengths to offsets, and then jagged rows to a padded [batch, 50, 64] tensor.
  rp::ops::complete_cumsum(exec, lengths, offsets).throw_if_error();
  rp::ops::jagged_2d_to_dense(exec, rp::view(rows, total, 64), offsets,
                              rp::ops::dense_view(out, batch, 50, 64))
      .throw_if_error();
}

void keep_latest(const rp::cpu::executor& exec, rp::index_span offsets, const float* rows,
                 std::int64_t total, float* out, std::int64_t batch) {
  // The latest 50 items of each history, with any padding in front.
  const auto latest = rp::ops::jagged_offsets(offsets).with(
      {.keep = rp::ops::side::end, .pad = rp::ops::side::start});
  rp::ops::jagged_to_padded_dense(exec, rp::view(rows, total, 64), latest,
                                  rp::ops::dense_view(out, batch, 50, 64))
      .throw_if_error();
}

void recommend(const rp::cpu::executor& exec, const rp::plan& catalogue, matrix_view queries,
               const rp::ops::id_lists& seen, std::int64_t* best) {
  // The ten best items for each user, without those that the user has seen.
  const std::int64_t users = queries.shape[0];
  const auto bytes = rp::ops::score_workspace_bytes(exec, catalogue, {users, 10, seen.ids.size()});
  std::vector<std::byte> workspace(static_cast<std::size_t>(bytes.value()));
  rp::ops::top_k_of_table(exec, catalogue, queries, {.ids = rp::view(best, users, 10)},
                          {.workspace = workspace}, seen)
      .throw_if_error();
}

std::int64_t vocabulary() {
  const auto model = rp::io::tensor_file::map("model-00001-of-00003.gguf").value();
  const rp::table_view tokens = rp::io::view_table(model, "token_embd.weight").value();
  return tokens.rows;
}

void serve_in_place(const rp::cpu::executor& exec) {
  auto rows = rp::storage::open_in_place("model.safetensors.index.json", {{"ngrams"}}).value();
  auto ngrams = rp::storage::make_tiered(exec, rows, {rp::feature{}}, {.cache_rows = 0}).value();
}

void train_cached(const rp::cpu::executor& exec, const rp::trained_table& pinned,
                  const rp::request& input, matrix_view out, matrix_view gradient,
                  const rp::lookup_options& options, rp::training_step* step) {
  auto cached = rp::storage::make_cached(exec, {pinned}, {rp::feature{}}).value();

  cached.fetch(exec, input).throw_if_error();
  rp::pooled_lookup(exec, cached.forward(), input, out, options).throw_if_error();
  const auto rows = rp::group_pooled(exec, cached.model(), input, gradient, options);
  rp::update(exec, rows.value(), rp::sgd{}, step).throw_if_error();
}

void look_up_stored(const rp::cpu::executor& exec, const rp::request& input, matrix_view out) {
  const rp::storage::table_spec items{.name = "items", .rows = 1'000'000'000, .width = 128};
  auto store = rp::storage::open_file_store("items.store", {{items}}).value();
  auto tables =
      rp::storage::make_tiered(exec, store, {rp::feature{}}, {.cache_rows = 1 << 20}).value();

  rp::storage::batch held = tables.prefetch(input).value();  // starts reading
  rp::pooled_lookup(exec, tables.forward(), held.wait().value(), out).throw_if_error();
}

void train(const rp::cpu::executor& exec, matrix_view weights, matrix_view state,
           const rp::request& request, const rp::request_limits& limits, matrix_view out,
           matrix_view gradient) {
  const rp::trainer trainer = rp::make_trainer(exec, {rp::trained_table(weights, state)}).value();
  std::vector<std::byte> workspace(
      static_cast<std::size_t>(rp::grouping_bytes(exec, trainer, limits).value()));
  rp::training_step step{.learning_rate = 0.05F};

  rp::pooled_lookup(exec, trainer.forward(), request, out).throw_if_error();
  const rp::grouping grouping =
      rp::group_pooled(exec, trainer, request, gradient, {.workspace = workspace}).value();
  // Your dense layers read `out` and fill `gradient`.
  rp::update(exec, grouping, rp::rowwise_adagrad{}, &step).throw_if_error();
}

struct momentum_sgd {
  static constexpr std::string_view name = "momentum-sgd";
  static constexpr rp::state_layout state{.per_column = 1};
  float momentum = 0.9F;

  [[nodiscard]] ROWPOOL_HOST_DEVICE auto rule(const rp::training_step& now) const {
    return [kept = momentum, rate = now.learning_rate](const auto& row) {
      row.each([&](auto c) {
        c.state(0) = kept * c.state(0) + c.gradient;
        c.weight -= rate * c.state(0);
      });
    };
  }
};

rp::status update_with_momentum(const rp::grouping& grouping, rp::training_step& step) {
  return rp::update(rp::cpu::executor(), grouping, momentum_sgd{}, &step);
}

std::int64_t generate(const rp::workload::data_config& config) {
  auto source = rp::workload::generator::make(config, {.seed = 1, .reuse = 0.1}).value();
  const rp::io::stored_request request = source.next().value();  // for tables of source.tables()
  return request.view().indices.size();
}

void report(const rp::cpu::executor& exec, const rp::plan& plan, const rp::request& request,
            matrix_view out) {
  const auto reporter =
      rp::workload::reporter::make({.directory = "reports", .interval = 10'000}).value();
  rp::pooled_lookup(reporter.attach(exec), plan, request, out).throw_if_error();
}
