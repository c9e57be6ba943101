#pragma once

#include <array>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <rowpool/core/detail/config.hpp>

namespace rowpool {

/// Why a call failed. The C ABI uses the same numbers.
enum class errc {
  ok = 0,
  invalid_argument = 1,    ///< A shape, option or pointer is wrong.
  index_out_of_range = 2,  ///< An index names no row.
  bad_offsets = 3,         ///< Offsets or lengths do not describe the indices.
  not_representable = 4,   ///< A row cannot be quantized, or a sum overflows.
  unsupported = 5,         ///< The device or instruction set cannot do it.
  out_of_memory = 6,
  io_error = 7,      ///< The system could not open, read or write a file.
  bad_file = 8,      ///< A file is truncated, inconsistent or from a newer version.
  device_error = 9,  ///< CUDA refused a call, perhaps because earlier work on the device failed.
};

/// What `value()` and `throw_if_error()` throw. Without exceptions they abort.
class ROWPOOL_API error : public std::runtime_error {
 public:
  error(errc code, const std::string& message) : std::runtime_error(message), code_(code) {}
  /// Why the call failed.
  [[nodiscard]] errc code() const noexcept { return code_; }

 private:
  errc code_;
};

namespace detail {

/// Writes each control character as `\xNN`, so that a name in a message cannot forge a line.
ROWPOOL_COLD inline std::string escape_controls(std::string_view text) {
  std::string escaped;
  for (const char each : text) {
    if (const auto byte = static_cast<unsigned char>(each); byte < 0x20 || byte == 0x7F) {
      escaped += {'\\', 'x', "0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    } else {
      escaped += each;
    }
  }
  return escaped;
}

}  // namespace detail

/// Success, or a code with a one-line message that names the cause. Success allocates nothing.
class [[nodiscard]] status {
 public:
  status() = default;
  status(errc code, const std::string& message)
      : code_(code), message_(detail::escape_controls(message)) {}

  /// Whether the call succeeded.
  [[nodiscard]] bool ok() const noexcept { return code_ == errc::ok; }
  explicit operator bool() const noexcept { return ok(); }
  /// Why it failed, or `errc::ok`.
  [[nodiscard]] errc code() const noexcept { return code_; }
  /// The cause in words. Empty after success.
  [[nodiscard]] const std::string& message() const noexcept { return message_; }

  /// Throws `error` unless the call succeeded.
  void throw_if_error() const {
    if (!ok()) {
#if defined(__cpp_exceptions)
      throw error(code_, message_);
#else
      std::abort();
#endif
    }
  }

 private:
  errc code_ = errc::ok;
  std::string message_;
};

/// A T, or the status that says why there is none.
template <class T>
class [[nodiscard]] result {
 public:
  result(const T& value) : value_(value) {}
  result(T&& value) : value_(std::move(value)) {}
  result(rowpool::status failure)
      : status_(failure.ok()
                    ? rowpool::status(errc::invalid_argument,
                                      "a result was made from neither a value nor an error")
                    : std::move(failure)) {}

  /// Whether there is a value.
  [[nodiscard]] bool ok() const noexcept { return value_.has_value(); }
  explicit operator bool() const noexcept { return ok(); }
  /// Success, or why there is no value.
  [[nodiscard]] const rowpool::status& status() const noexcept { return status_; }

  /// The value; throws `error` if there is none.
  T& value() & {
    status_.throw_if_error();
    return *value_;
  }
  [[nodiscard]] const T& value() const& {
    status_.throw_if_error();
    return *value_;
  }
  T value() && { return std::move(value()); }

  /// The value, unchecked: test `ok()` first.
  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T* operator->() & { return &*value_; }
  const T* operator->() const& { return &*value_; }

  /// A temporary result cannot have been tested, and a view taken through it would dangle.
  void operator*() const&& = delete;
  void operator->() const&& = delete;

 private:
  std::optional<T> value_;
  rowpool::status status_;
};

namespace detail {

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_floating_point_v<Part>) {
    // The shortest digits that give the value back.
    std::array<char, 32> digits{};
    text.append(digits.data(),
                std::to_chars(digits.data(), digits.data() + digits.size(), part).ptr);
  } else if constexpr (std::is_arithmetic_v<Part>) {
    text += std::to_string(part);
  } else {
    text += std::string_view(part);
  }
}

/// Joins text and numbers. The core has no formatting library, and GCC 12 has no <format>.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

// By value, so that a caller's numbers can stay in registers on its fast path.
// NOLINTBEGIN(performance-unnecessary-value-param)
template <class... Parts>
ROWPOOL_COLD status fail(errc code, Parts... parts) {
  return {code, concat(parts...)};
}

template <class... Parts>
ROWPOOL_COLD status invalid(Parts... parts) {
  return {errc::invalid_argument, concat(parts...)};
}
// NOLINTEND(performance-unnecessary-value-param)

/// Puts the name of the argument or file at fault in front of an error's message.
template <class... Parts>
status about(const status& outcome, const Parts&... subject) {
  return outcome.ok() ? status{}
                      : fail(outcome.code(), concat(subject...), ": ", outcome.message());
}

}  // namespace detail
}  // namespace rowpool
