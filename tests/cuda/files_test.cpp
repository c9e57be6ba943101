// Files of tables that are in device memory.

#include <rowpool/io.hpp>
#include <rowpool/io/publish.hpp>

#include "tests/cuda/fixture.hpp"
#include "tests/support/scratch.hpp"

namespace rowpool::test {
namespace {

std::string saved_tables(const scratch& folder, const table_view& rows) {
  require_ok(io::save_tables(folder / "tables", std::array{io::named_table{"t", rows}}));
  return read_file(folder / "tables");
}

TEST_CASE("a device table is saved as its copy on the host is, whatever its layout") {
  gpu on;
  const scratch folder;
  dice random(1);
  const longs kept{2, -1, 0};
  for (const row_layout& layout : all_layouts()) {
    CAPTURE(to_string(layout.format), layout.scales);
    const std::int64_t width = width_for(layout, 21);
    const table stored = encoded(random.reals(3 * width), width, layout);
    const table_view here = stored.view().with_remap(remap_by_array(kept));
    const table there = cuda::copy_to_device(on.exec, here, {.row_alignment = 64}).value();
    CHECK((saved_tables(folder, there.view()) == saved_tables(folder, here)));

    const std::array<io::named_feature, 1> features{{{"f"}}};
    require_ok(io::save_model(folder / "here", std::array{io::named_table{"t", here}}, features));
    require_ok(
        io::save_model(folder / "there", std::array{io::named_table{"t", there.view()}}, features));
    CHECK((read_file(folder / "there") == read_file(folder / "here")));
  }
}

TEST_CASE("a trainer on the device publishes the model that one on the host does") {
  gpu on;
  const scratch folder;
  const key_index index = key_index::of(longs{8, -1, INT64_MIN}).value();
  const table encoded = quantize(portable::executor(), tens().with_remap(index.remap()),
                                 {row_format::int8, scale_placement::separate})
                            .value();
  const table there = cuda::copy_to_device(on.exec, encoded.view(), {.row_alignment = 64}).value();
  const auto published = [&](const auto& exec, const table& rows) {
    const trainer model = make_trainer(exec, {trained_table::frozen(rows.view())}).value();
    require_ok(io::publish(exec, folder / "model", model, std::array{std::string("t")},
                           {.layout = row_layout{row_format::fp16},
                            .unknown = unknown_id::default_row,
                            .default_id = -1}));
    return read_file(folder / "model");
  };
  CHECK((published(on.exec, there) == published(portable::executor(), encoded)));
  CHECK(io::open_model(on.exec, folder / "model").value().tables()[0].table.remap.default_row == 1);
}

TEST_CASE("device rows are saved with any stride, and in several pieces") {
  gpu on;
  const scratch folder;
  static constexpr std::int64_t width = 1000;
  const auto [rows, stride] =
      GENERATE(std::pair(1500L, width), std::pair(1500L, width + 3), std::pair(3L, -width),
               std::pair(3L, 0L), std::pair(0L, width));
  floats values(1500 * (width + 3));
  std::iota(values.begin(), values.end(), 0.0F);
  const std::int64_t first = stride < 0 ? 2 * width : 0;
  CHECK((saved_tables(folder, view(on.put(values).data() + first, rows, width, stride)) ==
         saved_tables(folder, view(values.data() + first, rows, width, stride))));
}

TEST_CASE("a checkpoint loads into a large device table, if that has the saved remapping") {
  gpu on;
  const scratch folder;
  constexpr std::int64_t rows = 1500;
  constexpr std::int64_t width = 1000;
  floats values(rows * width);
  std::iota(values.begin(), values.end(), 0.0F);
  const auto named = [&](std::span<float> weights, const ints& remap) {
    const mutable_table_view whole = view(weights.data(), rows, width);
    return std::array{io::named_trained_table{
        "t", trained_table(whole.with_remap(remap_by_array(on.put(remap))))}};
  };
  require_ok(io::save_checkpoint(folder / "saved", named(on.put(values), {1, 0}), sgd::name, {}));
  const floats zeros(values.size());
  const std::span<float> loaded = on.put(zeros);
  check_invalid(io::load_checkpoint(folder / "saved", named(loaded, {0, 1}), sgd::name).status(),
                {"id 0 in row 1"});
  CHECK((on.read(loaded) == zeros));
  require_ok(io::load_checkpoint(folder / "saved", named(loaded, {1, 0}), sgd::name).status());
  CHECK((on.read(loaded) == values));
}

TEST_CASE("a checkpoint follows the steps that are queued, in any kind of memory") {
  const auto kind =
      GENERATE(cudart::memory::device, cudart::memory::managed, cudart::memory::pinned);
  gpu on;
  const scratch folder;
  // Rows of 2 with a gap of 1, which no call may touch.
  const floats start{1, 1, -7, 2, 2, -7};
  const std::span<float> weights = on.put(start, kind);
  const std::span<float> state = on.put(floats{0, 0, -7, 0, 0, -7}, kind);
  const std::vector<io::named_trained_table> tables{
      {"t", {view(weights.data(), 2, 2, 3), view(state.data(), 2, 2, 3)}}};
  const trainer model = make_trainer(on.exec, {tables[0].table}).value();
  const auto bytes = static_cast<std::size_t>(grouping_bytes(on.exec, model, {1, 1}).value());
  const lookup_options options{
      bounds_policy::fatal, on.record.data(), {}, on.put(std::vector<std::byte>(bytes))};
  const bags input{on.put(ints{1}), on.put(ints{0, 1})};
  const auto gradient = view(on.put(floats{2, 4}).data(), 1, 2);
  training_step* step = on.put(std::vector{training_step{0, 1}}).data();
  const auto queue_step = [&] {
    require_ok(update(on.exec, group_pooled(on.exec, model, input, gradient, options).value(),
                      adagrad{}, step));
  };

  queue_step();
  queue_step();
  require_ok(io::save_checkpoint(folder / "saved", tables, adagrad::name, {2, 1}));
  const floats trained = on.read(weights);
  CHECK(trained != start);
  queue_step();
  CHECK(io::load_checkpoint(folder / "saved", tables, adagrad::name).value().count == 2);
  CHECK(on.read(weights) == trained);
  CHECK(on.read(state) == floats{0, 0, -7, 8, 32, -7});
}

}  // namespace
}  // namespace rowpool::test
