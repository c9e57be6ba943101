// Two training steps of FBGEMM, recorded by make_training.py.

#include <cmath>

#include <rowpool/io.hpp>

#include "tests/train/rig.hpp"

namespace rowpool::test {
namespace {

template <class T = float>
std::vector<T> recorded(const std::string& name) {
  static const auto file =
      io::safetensors_file::open(ROWPOOL_TESTS_DIR "/golden/training.safetensors").value();
  const io::tensor* found = file.find(name);
  REQUIRE(found != nullptr);
  const auto* first = reinterpret_cast<const T*>(found->bytes.data());
  const std::size_t count = found->bytes.size() / sizeof(T);
  return {first, first + count};
}

bool close(const floats& ours, const std::string& name) {
  return std::ranges::equal(ours, recorded(name), [](float a, float b) {
    return std::abs(a - b) <= 4e-6F * std::max(1.0F, std::abs(b));
  });
}

TEST_CASE("updated tables and the gradient of weights are FBGEMM's") {
  ON_EACH_RIG(on);
  const auto check_case = [&](const std::string& name, auto how, float limit = 0) {
    CAPTURE(name);
    const auto values = on.matrix(12, 8, recorded("tables"));
    const std::int64_t columns = how.state.columns(8);
    const pooling mode = name == "mean" ? pooling::mean : pooling::sum;
    const trainer model = make_trainer(on.exec,
                                       {{values.slice(0, 0, 6), on.matrix(6, columns)},
                                        {values.slice(0, 6, 6), on.matrix(6, columns)}},
                                       {{0, mode}, {0, mode}, {1, mode}, {1, mode}})
                              .value();
    const bool weighted = name != "mean" && name != "sequence";
    const bags input{on.put(recorded<std::int64_t>("indices")),
                     on.put(recorded<std::int64_t>("offsets")),
                     on.put(weighted ? recorded("weights") : floats())};
    const std::int64_t count = input.indices.size();
    const lookup_options options = on.options(model, {count, 16});
    const grouping rows =
        (name == "sequence"
             ? group_sequence(on.exec, model, input,
                              on.matrix(count, 8, recorded("sequence_gradient")), options)
             : group_pooled(on.exec, model, input, on.matrix(4, 32, recorded("gradient")), options))
            .value();
    training_step* step = on.put_one(training_step{0, 0.125F});
    const auto of_weights = on.put(floats(input.weights.size()));
    for (int round = 0; round < 2; ++round) {
      require_ok(weighted ? weight_gradient(on.exec, rows, of_weights, {limit}) : status{});
      require_ok(on.settle(update(on.exec, rows, how, step, {limit})));
    }
    CHECK(close(copy_of(values), name + ".tables"));
    CHECK((!weighted || close(copy_of(of_weights), name + ".weight_gradient")));
  };
  constexpr float epsilon = 0.001F;
  check_case("sgd", sgd{});
  check_case("adagrad", adagrad{epsilon});
  for (const char* name : {"rowwise", "mean", "sequence"}) {
    check_case(name, rowwise_adagrad{epsilon});
  }
  check_case("l2", rowwise_adagrad{.epsilon = epsilon, .l2_decay = 0.25F});
  check_case("decoupled", rowwise_adagrad{.epsilon = epsilon, .decoupled_decay = 0.25F});
  check_case("clipped", rowwise_adagrad{epsilon}, 0.5F);
}

}  // namespace
}  // namespace rowpool::test
