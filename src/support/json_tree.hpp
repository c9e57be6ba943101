#pragma once

// Parses JSON so that running out of memory is an error like any other.

#include <istream>
#include <streambuf>
#include <string_view>

#include <nlohmann/json.hpp>

namespace rowpool::detail {

/// Owns a JSON value of bounded depth. The destructor of `nlohmann::json` allocates, and so ends
/// the process when memory has run out. That of this class does not.
class json_tree {
 public:
  json_tree() = default;
  json_tree(const json_tree&) = delete;
  json_tree& operator=(const json_tree&) = delete;
  ~json_tree() { empty(root_); }

  /// Returns whether the text is JSON. Call it once.
  [[nodiscard]] bool parse(std::string_view text) {
    // Unlike `json::parse`, a stream builds the value in place, so that a failure leaves it here.
    text_buffer buffer(text);
    std::istream stream(&buffer);
    try {
      stream >> root_;
    } catch (const nlohmann::json::exception&) {
      return false;
    }
    // As for `json::parse`, a zero byte ends the text.
    const std::size_t next = buffer.rest().find_first_not_of(" \t\r\n");
    return next == std::string_view::npos || buffer.rest()[next] == '\0';
  }

  [[nodiscard]] const nlohmann::json& root() const { return root_; }

 private:
  struct text_buffer : std::streambuf {
    explicit text_buffer(std::string_view text) {
      char* first = const_cast<char*>(text.data());
      setg(first, first, first + text.size());
    }
    [[nodiscard]] std::string_view rest() const { return {gptr(), egptr()}; }
  };

  // NOLINTNEXTLINE(misc-no-recursion): callers limit the depth before they parse.
  static void empty(nlohmann::json& value) noexcept {
    if (value.is_structured()) {
      for (nlohmann::json& each : value) {
        empty(each);
      }
      value.clear();
    }
  }

  nlohmann::json root_;
};

}  // namespace rowpool::detail
