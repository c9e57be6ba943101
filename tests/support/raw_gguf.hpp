#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rowpool::test {

/// A value's bytes.
template <class T>
std::string raw(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Writes a GGUF file, and checks nothing.
class raw_gguf {
 public:
  explicit raw_gguf(std::size_t alignment = 32) : alignment_(alignment) {}

  void key(const std::string& name, std::uint32_t type, const std::string& value) {
    keys_ += raw(name.size()) + name + raw(type) + value;
    ++key_count_;
  }

  /// The fastest axis comes first.
  void tensor(const std::string& name, const std::vector<std::int64_t>& shape, std::uint32_t type,
              const std::string& values) {
    data_ = padded(data_);
    places_ += raw(name.size()) + name + raw(static_cast<std::uint32_t>(shape.size()));
    for (const std::int64_t extent : shape) {
      places_ += raw(extent);
    }
    places_ += raw(type) + raw(data_.size());
    data_ += values;
    ++tensor_count_;
  }

  [[nodiscard]] std::string bytes() const {
    return padded("GGUF" + raw(3) + raw(tensor_count_) + raw(key_count_) + keys_ + places_) + data_;
  }

 private:
  [[nodiscard]] std::string padded(std::string bytes) const {
    bytes.resize((bytes.size() + alignment_ - 1) / alignment_ * alignment_);
    return bytes;
  }

  std::size_t alignment_;
  std::string keys_;
  std::string places_;
  std::string data_;
  std::uint64_t key_count_ = 0;
  std::uint64_t tensor_count_ = 0;
};

}  // namespace rowpool::test
