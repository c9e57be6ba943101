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
#include <string>
#include <type_traits>
#include <vector>

#include <rowpool/core/detail/checks.hpp>

#include "src/c/device.hpp"

struct rowpool_plan {
  explicit rowpool_plan(const rowpool::plan& made) : plan(made), description(made.describe()) {}

  rowpool::plan plan;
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

/// Checks one struct, and returns it with zeros in the fields that the caller's header lacks.
template <class Struct>
Struct checked(const Struct* given, std::string_view name) {
  check_structs(given, 1, name);
  Struct whole{};
  std::memcpy(&whole, given, std::min(given->struct_size, sizeof whole));
  return whole;
}

/// A number out of range becomes one that the C++ checks refuse, instead of wrapping round.
template <class Enum>
Enum enum_of(std::int32_t number) {
  return static_cast<Enum>(number >= 0 && number < 255 ? number : 255);
}

inline std::span<std::byte> bytes_of(void* memory, std::size_t size) {
  return {static_cast<std::byte*>(memory), memory != nullptr ? size : 0};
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

inline rowpool_ints ints_of(const index_span& given) {
  return {given.data(), given.size(), given.element_bytes()};
}

row_layout layout_of(const rowpool_table_view& given);

/// A handle that owns `rows`.
rowpool_table* new_handle(table rows);

/// Mutable, since C has one struct for sources and destinations. Only a destination is written.
mutable_table_view view_of(const rowpool_table_view* given, std::string_view name);

/// Null `array` sums each table once.
std::vector<feature> features_of(const rowpool_feature* array, std::size_t count,
                                 std::size_t tables);

/// The C++ views of an array of tables.
std::vector<table_view> tables_of(const rowpool_table_view* array, std::size_t count);

}  // namespace rowpool::c
