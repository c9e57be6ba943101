#pragma once

#include <exception>
#include <new>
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

}  // namespace rowpool::detail
