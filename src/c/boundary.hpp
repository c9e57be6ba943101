#pragma once

// What crossing the C ABI takes: handles, errors, and structs of any version.
//
// A C function runs its body in `guarded`. What that body calls here throws `error` to refuse an
// argument, as `result::value` does.

#include <rowpool/rowpool.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <rowpool/core/detail/checks.hpp>

#include "src/c/device.hpp"

struct rowpool_plan {
  explicit rowpool_plan(rowpool::plan made)
      : own(std::move(made)), plan(own), description(plan.describe()) {}
  /// Follows the trainer when a hashed table moves.
  explicit rowpool_plan(const rowpool::trainer& owner)
      : plan(owner.forward()), description(plan.describe()) {}
  rowpool_plan(const rowpool_plan&) = delete;
  rowpool_plan& operator=(const rowpool_plan&) = delete;
  ~rowpool_plan() = default;

  rowpool::plan own;
  const rowpool::plan& plan;
  std::string description;
};

namespace rowpool::c {

/// Keeps the message for `rowpool_last_error`, and returns the code.
rowpool_status report(errc code, const char* message) noexcept;

/// Runs the body of a C function, which returns a status or nothing.
template <class Body>
rowpool_status guarded(const Body& body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return ROWPOOL_OK;
    } else {
      const status outcome = body();
      return outcome ? ROWPOOL_OK : report(outcome.code(), outcome.message().c_str());
    }
  } catch (const error& failure) {
    return report(failure.code(), failure.what());
  } catch (const std::bad_alloc&) {
    return report(errc::out_of_memory, "out of memory");
  } catch (const std::exception& failure) {
    return report(errc::invalid_argument, failure.what());
  } catch (...) {
    return report(errc::invalid_argument, "an unknown exception was thrown");
  }
}

/// The C and C++ records have the same fields.
inline fault_record* record_of(rowpool_fault* fault) {
  return reinterpret_cast<fault_record*>(fault);
}

template <class... Parts>
[[noreturn]] ROWPOOL_COLD void refuse(const Parts&... message) {
  throw error(errc::invalid_argument, detail::concat(message...));
}

/// Returns `pointer`, unless it is null.
template <class T>
T* require(T* pointer, std::string_view name) {
  if (pointer == nullptr) {
    refuse(name, " is null");
  }
  return pointer;
}

/// Element `position` of an array of structs, which may be from a newer header and so larger.
template <class Struct>
const Struct& element(const Struct* array, std::size_t position) {
  return *reinterpret_cast<const Struct*>(reinterpret_cast<const char*>(array) +
                                          position * array->struct_size);
}

/// The size that a struct had in the first header. One that has grown since is read by `checked`.
template <class Struct>
inline constexpr std::size_t first_size = sizeof(Struct);

template <>
inline constexpr std::size_t first_size<rowpool_table_view> = offsetof(rowpool_table_view,
                                                                       table_scale);

template <>
inline constexpr std::size_t first_size<rowpool_feature> = offsetof(rowpool_feature, transform);

template <>
inline constexpr std::size_t first_size<rowpool_lookup_args> = offsetof(rowpool_lookup_args,
                                                                        counters);

/// Accepts structs from an older header, and from a newer one if they leave its new fields at their
/// defaults.
template <class Struct>
void check_structs(const Struct* array, std::size_t count, std::string_view name) {
  if (count == 0) {
    return;
  }
  const std::size_t size = require(array, name)->struct_size;
  constexpr std::size_t largest = 4096;
  if (size < first_size<Struct> || size > largest || size % alignof(Struct) != 0) {
    refuse(name, " has struct_size ", size, "; expected its sizeof, ", sizeof(Struct));
  }
  for (std::size_t i = 0; i < count; ++i) {
    const auto* bytes = reinterpret_cast<const char*>(&element(array, i));
    if (std::any_of(bytes + std::min(size, sizeof(Struct)), bytes + size,
                    [](char byte) { return byte != 0; })) {
      throw error(errc::unsupported,
                  detail::concat(name, " sets fields that Rowpool ", version, " does not have"));
    }
  }
}

/// Returns a struct that has passed `check_structs`, with zeros in the fields that its `size`
/// lacks.
template <class Struct>
Struct widened(const Struct& given, std::size_t size) {
  Struct whole{};
  std::memcpy(&whole, &given, std::min(size, sizeof whole));
  whole.struct_size = sizeof whole;
  return whole;
}

/// Checks one struct, and returns it whole.
template <class Struct>
Struct checked(const Struct* given, std::string_view name) {
  check_structs(given, 1, name);
  return widened(*given, given->struct_size);
}

/// The same for a struct that may be left out.
template <class Struct>
Struct checked_or_zeros(const Struct* given, std::string_view name) {
  return given != nullptr ? checked(given, name) : Struct{};
}

/// Checks an array of structs, and returns `convert(whole struct, its name)` of each.
template <class Struct, class Convert>
auto convert_each(const Struct* array, std::size_t count, std::string_view name,
                  const Convert& convert) {
  check_structs(array, count, name);
  std::vector<std::invoke_result_t<Convert, const Struct&, const std::string&>> converted;
  converted.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    converted.push_back(
        convert(widened(element(array, i), array->struct_size), detail::concat(name, "[", i, "]")));
  }
  return converted;
}

/// Writes a struct of the caller's size, which must have every field that `whole` sets.
template <class Struct>
void fill(Struct* to, Struct whole, std::string_view name) {
  check_structs(to, 1, name);
  const std::size_t size = std::min(whole.struct_size = to->struct_size, sizeof whole);
  const auto* bytes = reinterpret_cast<const char*>(&whole);
  if (std::any_of(bytes + size, bytes + sizeof whole, [](char byte) { return byte != 0; })) {
    throw error(
        errc::unsupported,
        detail::concat(name, " has struct_size ", size,
                       ", and cannot hold the result; expected the struct of a newer header"));
  }
  std::memcpy(to, &whole, size);
}

/// Writes a result that the caller may have left out.
template <class T, class Value>
void give(T* to, const Value& value) {
  if (to != nullptr) {
    *to = static_cast<T>(value);
  }
}

template <class T>
std::optional<T> if_given(const T* value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

/// Zero stands for the default.
inline std::int64_t given_or(std::int64_t given, std::int64_t usual) {
  return given != 0 ? given : usual;
}

/// The size of an array that goes with another, whose own check refuses a negative one.
inline std::size_t entries_of(std::int64_t size) {
  return static_cast<std::size_t>(std::max<std::int64_t>(size, 0));
}

/// An array that may be left out.
template <class T>
std::span<T> span_or_none(T* first, std::size_t size) {
  return {first, first != nullptr ? size : 0};
}

/// A number out of range becomes one that the C++ checks refuse, instead of wrapping round.
template <class Enum>
Enum enum_of(std::int64_t number) {
  return static_cast<Enum>(number >= 0 && number < 255 ? number : 255);
}

inline std::span<std::byte> bytes_of(void* memory, std::size_t size) {
  return span_or_none(static_cast<std::byte*>(memory), size);
}

template <class... Parts>
void check_ints(const rowpool_ints& given, const Parts&... name) {
  if (given.size != 0 && given.element_bytes != 4 && given.element_bytes != 8) {
    refuse(name..., " has element_bytes ", given.element_bytes, "; expected 4 or 8");
  }
}

inline index_span span_of(const rowpool_ints& given) {
  return given.element_bytes == 8
             ? index_span(static_cast<const std::int64_t*>(given.data), given.size)
             : index_span(static_cast<const std::int32_t*>(given.data), given.size);
}

inline index_span span_of(const rowpool_ints& given, std::string_view name) {
  check_ints(given, name);
  return span_of(given);
}

inline rowpool_ints ints_of(const index_span& given) {
  return {given.data(), given.size(), given.element_bytes()};
}

row_layout layout_of(const rowpool_table_view& given);

/// A handle that owns `rows`.
rowpool_table* new_handle(table rows);

/// Mutable, since C has one struct for sources and destinations. Only a destination is written.
mutable_table_view view_of(const rowpool_table_view* table, std::string_view name);

/// The inverse of `view_of`.
void fill_view(rowpool_table_view* to, const table_view& own);

feature feature_of(const rowpool_feature& given);
rowpool_feature described(const feature& own);

/// Null `array` sums each table once.
std::vector<feature> features_of(const rowpool_feature* array, std::size_t count,
                                 std::size_t tables);

/// The C++ views of an array of tables.
std::vector<table_view> tables_of(const rowpool_table_view* array, std::size_t count);

std::vector<std::string> names_of(const char* const* names, std::size_t count);

/// Refuses a number that is none of `count` tables or features.
inline std::size_t below(std::size_t index, std::size_t count, std::string_view what) {
  if (index >= count) {
    refuse("there is no ", what, " ", index, "; there are ", count);
  }
  return index;
}

}  // namespace rowpool::c
