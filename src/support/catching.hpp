#pragma once

#include <exception>
#include <new>
#include <string_view>
#include <type_traits>

#include <rowpool/core/status.hpp>

namespace rowpool::detail {

/// Runs a body that returns a status or a result, and turns what it throws into one.
template <class Body>
std::invoke_result_t<Body> catching(const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return status(errc::out_of_memory, "out of memory");
  } catch (const error& failure) {
    return status(failure.code(), failure.what());
  } catch (const std::exception& failure) {
    return status(errc::io_error, failure.what());
  }
}

/// Returns `read()`, or else `out_of_memory` about `subject`, once all that it held is free again.
template <class Read>
auto catch_out_of_memory(std::string_view subject, const Read& read) -> decltype(read()) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    return fail(errc::out_of_memory, subject, ": there is too little memory to read it");
  }
}

}  // namespace rowpool::detail
