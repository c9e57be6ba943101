// Lookups and training steps with any indices, offsets and lengths, under each policy that checks.
// The SIMD and portable back ends must give one verdict, and what they accept must be right.

#include <array>
#include <vector>

#include <rowpool/backend/executors.hpp>
#include <rowpool/rowpool.hpp>

#include "src/reference/reference.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace rowpool::fuzz {
namespace {

class choices {
 public:
  explicit choices(std::string_view bytes) : rest_(bytes) {}

  std::int64_t below(std::int64_t limit) { return take<std::uint8_t>() % limit; }

  /// Mostly small, and sometimes anything. The arrays have no room beyond their last value.
  index_span numbers(std::int64_t count, bool rising) {
    std::vector<std::int64_t> values(static_cast<std::size_t>(count));
    std::int64_t last = 0;
    for (std::int64_t& each : values) {
      const std::int64_t small = below(256);
      last = small % 16 + (rising ? last : -1);
      each = small >= 248 ? take<std::int64_t>() : small >= 240 ? 20 * last : last;
    }
    if (below(2) == 0) {
      return wide_.emplace_back(std::move(values));
    }
    return narrow_.emplace_back(values.begin(), values.end());
  }

 private:
  template <class T>
  T take() {
    T value{};
    rest_.remove_prefix(rest_.copy(reinterpret_cast<char*>(&value), sizeof value));
    return value;
  }

  std::string_view rest_;
  std::vector<std::vector<std::int64_t>> wide_;
  std::vector<std::vector<std::int32_t>> narrow_;
};

void check_pooled(const plan& run, const feature_bags& given, const tensor_view<float, 2>& out) {
  std::int64_t end = 0;
  for (std::int64_t bag = 0; bag < out.shape[0]; ++bag) {
    const std::int64_t begin = given.offsets.empty() ? end : given.offsets[bag];
    end = given.offsets.empty() ? end + given.lengths[bag] : given.offsets[bag + 1];
    const reference::row expected =
        reference::pool(run.tables()[0], run.features()[0],
                        given.indices.subspan(begin, end - begin), {}, bounds_policy::fatal);
    require(reference::compare(expected, out, bag).wrong == 0, "a result is wrong");
  }
}

void run(choices from) {
  const std::int64_t rows = from.below(20);
  const std::int64_t width = 1 + from.below(80);
  std::vector<float> values(static_cast<std::size_t>(rows * width));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(i % 37) / 8 - 2;
  }
  const auto matrix = view(values.data(), rows, width);
  const table encoded = quantize(matrix, static_cast<row_format>(from.below(8))).value();
  const index_span remapping = from.numbers(from.below(4) == 0 ? 12 : 0, false);
  const result<key_index> keys = key_index::of(remapping);
  const bool is_keyed = keys && rows > 0 && from.below(4) == 0;
  const table_view stored = encoded.view().with_remap(
      is_keyed ? keys->remap(static_cast<unknown_id>(from.below(4))) : remap_by_array(remapping));
  const std::vector<feature> features{
      {.pooling = static_cast<pooling>(from.below(3)),
       .padding_index = from.below(4) == 0 ? std::optional(from.below(9)) : std::nullopt,
       .transform = static_cast<id_transform>(is_keyed ? 0 : from.below(8) / 3)}};
  const lookup_options options{static_cast<bounds_policy>(from.below(4))};

  const std::int64_t batch = 1 + from.below(12);
  const bool by_offsets = from.below(2) == 0;
  const index_span bounds = from.numbers(batch + (by_offsets ? 1 : 0), by_offsets);
  const std::array input{feature_bags{from.numbers(3 * from.below(256), false),
                                      by_offsets ? bounds : index_span(),
                                      by_offsets ? index_span() : bounds}};
  const bool sequence = from.below(3) == 0;
  const std::int64_t out_rows = sequence ? 3 * from.below(256) : batch;
  std::vector<float> memory(static_cast<std::size_t>(out_rows * width));
  const auto out = view(memory.data(), out_rows, width);

  const auto look_up = [&](const auto& exec) {
    const plan made = make_plan(exec, {stored}, features).value();
    status outcome = sequence ? sequence_lookup(exec, made, input, out, options)
                              : pooled_lookup(exec, made, input, out, options);
    if (accepted(outcome) && !sequence && options.bounds == bounds_policy::fatal) {
      check_pooled(made, input[0], out);
    }
    return outcome;
  };
  const cpu::executor exec;
  require(look_up(exec).message() == look_up(portable::executor()).message(),
          "the verdicts differ");

  const trainer model = make_trainer(exec, {trained_table(matrix)}, features).value();
  std::vector<std::byte> workspace(static_cast<std::size_t>(
      grouping_bytes(exec, model, {input[0].indices.size(), batch}).value()));
  const lookup_options roomy{.bounds = options.bounds, .workspace = workspace};
  const result<grouping> grouped = sequence ? group_sequence(exec, model, input, out, roomy)
                                            : group_pooled(exec, model, input, out, roomy);
  if (training_step step; accepted(grouped.status())) {
    require(update(exec, *grouped, sgd{}, &step));
  }
}

}  // namespace
}  // namespace rowpool::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  rowpool::fuzz::run(rowpool::fuzz::choices(rowpool::fuzz::text_of(data, size)));
  return 0;
}
