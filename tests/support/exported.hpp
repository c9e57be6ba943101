#pragma once

// A model from the exporter, with a request and what the real modules made of it.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include <rowpool/io/model.hpp>

#include "tests/support/test.hpp"

namespace rowpool::test {

inline constexpr const char* committed_export = ROWPOOL_TESTS_DIR "/export";

class exported {
 public:
  /// The committed files, or the fresh ones that tests/export names in the environment.
  exported()
      : folder_(folder()),
        recorded_(io::safetensors_file::open(folder_ + "/run.safetensors").value()) {}

  [[nodiscard]] std::string model_path() const { return folder_ + "/model-v1.safetensors"; }
  [[nodiscard]] std::int64_t batch() const { return tensor("output").shape[0]; }

  /// The bags of each feature, found by the name of its input.
  [[nodiscard]] std::vector<feature_bags> request(const io::model& model) const {
    std::vector<feature_bags> all;
    for (const io::named_feature& each : model.features()) {
      all.push_back({.indices = array<std::int64_t>(each.input + ":indices"),
                     .offsets = array<std::int64_t>(each.input + ":offsets"),
                     .weights = array<float>(each.input + ":weights")});
    }
    return all;
  }

  void check_output(const floats& ours) const {
    check_close(ours, array<float>("output"), array<float>("tolerances"));
  }

  /// `ours` has the rows of each sequence feature in turn, without padding.
  void check_sequences(const floats& ours) const {
    if (recorded_.find("sequences") == nullptr) {
      REQUIRE(ours.empty());
    } else {
      check_close(ours, array<float>("sequences"), array<float>("sequence_tolerance"));
    }
  }

 private:
  static void check_close(const floats& ours, std::span<const float> theirs,
                          std::span<const float> tolerances) {
    REQUIRE(ours.size() == theirs.size());
    for (std::size_t i = 0; i < ours.size(); ++i) {
      const std::size_t column = i % tolerances.size();
      CAPTURE(i, column, ours[i], theirs[i]);
      REQUIRE(std::abs(ours[i] - theirs[i]) <=
              tolerances[column] * std::max(1.0F, std::abs(theirs[i])));
    }
  }

  static std::string folder() {
    const char* fresh = std::getenv("ROWPOOL_EXPORTED");  // NOLINT(concurrency-mt-unsafe)
    return fresh != nullptr ? fresh : committed_export;
  }

  [[nodiscard]] const io::tensor& tensor(const std::string& name) const {
    const io::tensor* found = recorded_.find(name);
    if (found == nullptr) {
      throw std::out_of_range("the recorded run has no " + name);
    }
    return *found;
  }

  template <class T>
  [[nodiscard]] std::span<const T> array(const std::string& name) const {
    const std::span<const std::byte> bytes = tensor(name).bytes;
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  std::string folder_;
  io::safetensors_file recorded_;
};

}  // namespace rowpool::test
