#pragma once

// Training on the back end that the tests are compiled for, in memory that the host can read.

#include <cstring>
#include <memory>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

#if defined(ROWPOOL_TEST_CUDA)
#include "src/harness/cuda_runtime.hpp"
#define ON_EACH_RIG(name) rig name
#define ON_THE_RIG(name) rig name
#else
#define ON_THE_RIG(name) rig name({})
#define ON_EACH_RIG(name)      \
  ON_EACH_BACK_END(each_exec); \
  rig name(each_exec)
#endif

namespace rowpool::test {

class rig {
 public:
#if defined(ROWPOOL_TEST_CUDA)
  cudart::stream stream;
  cuda::executor exec = stream.executor();
#else
  explicit rig(const cpu::executor& given) : exec(given) {}
  cpu::executor exec;
#endif

  /// A copy that lasts as long as the rig, and that ends with its last value.
  template <class T>
  std::span<T> put(const std::vector<T>& values) {
#if defined(ROWPOOL_TEST_CUDA)
    const auto kept = std::make_shared<cudart::array<T>>(stream, values, cudart::memory::managed);
#else
    const auto kept = std::make_shared<std::vector<T>>(values);
#endif
    arrays_.push_back(kept);
    return {kept->data(), kept->size()};
  }

  /// On CUDA, the host may be unable to read it.
  template <class T>
  std::span<T> put_anywhere(const std::vector<T>& values, [[maybe_unused]] dice& random) {
#if defined(ROWPOOL_TEST_CUDA)
    if (!random.one_in(3)) {
      const auto kept = std::make_shared<cudart::array<T>>(stream, values, cudart::memory::device);
      arrays_.push_back(kept);
      return kept->span();
    }
#endif
    return put(values);
  }

  template <class T>
  T* put_one(const T& value) {
    return put(std::vector{value}).data();
  }

  tensor_view<float, 2> matrix(std::int64_t rows, std::int64_t columns, const floats& values = {}) {
    return view(
        put(values.empty() ? floats(static_cast<std::size_t>(rows * columns)) : values).data(),
        rows, columns);
  }

  [[nodiscard]] fault_record* record() const { return record_; }

  /// Frees all but the record.
  void release() { arrays_.resize(1); }

  /// Weights with fresh state.
  trained_table table(std::int64_t rows, std::int64_t width, const floats& values,
                      state_layout state = {}, row_format format = row_format::fp32) {
    const std::int64_t bytes = row_bytes({format}, width);
    const mutable_table_view weights(
        put(std::vector<std::byte>(static_cast<std::size_t>(rows * bytes))).data(), rows, width,
        {format});
    quantize_into(default_executor(), view(values.data(), rows, width), weights).throw_if_error();
    return takes_floats(format) ? trained_table(weights, matrix(rows, state.columns(width)))
                                : trained_table::frozen(weights);
  }

  /// With the record, and a dirty workspace for `most`.
  lookup_options options(const trainer& model, const request_limits& most,
                         bounds_policy bounds = bounds_policy::fatal) {
    const auto bytes = static_cast<std::size_t>(grouping_bytes(exec, model, most).value());
    return {bounds, record_, {}, put(std::vector(bytes, std::byte{0xEE}))};
  }

  /// Waits, and gives the status that the CPU would have returned.
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): CUDA's needs the rig.
  [[nodiscard]] status settle(const status& queued) const {
#if defined(ROWPOOL_TEST_CUDA)
    stream.wait();
    return queued ? record_->to_status() : queued;
#else
    return queued;
#endif
  }

  /// A whole backward pass over a fixed batch.
  template <class Optimizer>
  status train(const trainer& model, const request& input, tensor_view<float, 2> gradient,
               const Optimizer& how, training_step* step, const lookup_options& given,
               const backward_options& backward = {}) {
    const auto rows = group_pooled(exec, model, input, gradient, given);
    return settle(rows ? update(exec, *rows, how, step, backward) : rows.status());
  }

 private:
  static bool takes_floats(row_format format) { return bits_per_value(format) >= 16; }

  std::vector<std::shared_ptr<void>> arrays_;
  fault_record* record_ = put_one(fault_record{});
};

template <class T>
std::vector<T> copy_of(std::span<T> values) {
  return {values.begin(), values.end()};
}

inline floats copy_of(const tensor_view<float, 2>& values) {
  return {values.data, values.data + values.size()};
}

/// The bytes of all weights and state.
inline std::vector<std::byte> snapshot(const trainer& model) {
  std::vector<std::byte> all;
  for (const trained_table& each : model.tables()) {
    const std::vector<std::byte> weights = contents_of(each.weights());
    const auto state =
        std::as_bytes(std::span(each.state().data, static_cast<std::size_t>(each.state().size())));
    all.insert(all.end(), weights.begin(), weights.end());
    all.insert(all.end(), state.begin(), state.end());
  }
  return all;
}

}  // namespace rowpool::test
