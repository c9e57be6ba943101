#pragma once

// Between Python's arrays and Rowpool's views. What is refused here raises `rowpool.Error`.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <rowpool/rowpool.hpp>

namespace rowpool::python {

namespace nb = nanobind;

template <class... Parts>
[[noreturn]] ROWPOOL_COLD void refuse(const Parts&... message) {
  throw error(errc::invalid_argument, detail::concat(message...));
}

/// Lets other Python threads run while it lives.
class gil_released {
 public:
  gil_released() : saved_(PyEval_SaveThread()) {}
  gil_released(const gil_released&) = delete;
  gil_released& operator=(const gil_released&) = delete;
  ~gil_released();

 private:
  PyThreadState* saved_;
};

/// Returns `work()`, which runs without the GIL.
template <class Work>
auto without_gil(const Work& work) {
  const gil_released released;
  return work();
}

/// Keeps an array's memory alive.
using array = nb::ndarray<nb::ro>;

/// An object that the stubs call a NumPy array.
class numpy_array : public nb::object {
  NB_OBJECT_DEFAULT(numpy_array, object, "numpy.ndarray", nb::ndarray_check)
};

template <class View>
struct borrowed {
  array owner;
  View view;
};

/// These three copy what is no array, or has gaps or another type.
borrowed<index_span> integers_of(nb::handle given, std::string_view name);
borrowed<std::span<const float>> floats_of(nb::handle given, std::string_view name);
borrowed<mutable_table_view> matrix_or_copy_of(nb::handle given, std::string_view name);

enum class use { read, write };

/// Views a matrix of float32, float16 or bfloat16. The view is mutable only for `use::write`.
borrowed<mutable_table_view> matrix_of(nb::handle given, std::string_view name, use wanted);

/// Views a matrix of uint8 whose columns are adjacent.
borrowed<tensor_view<const std::byte, 2>> bytes_of(nb::handle given, std::string_view name);

/// A matrix as a lookup's output, or as the gradient of one.
detail::lookup_output output_of(const mutable_table_view& matrix);

/// Refuses an output that a call would write while it reads `input`.
void check_apart(const array& out, const array& input, std::string_view name);
void check_apart(const array& out, std::span<const table_view> tables);

/// A new array, and its values.
template <class T>
struct new_array {
  numpy_array object;
  T* data;
};

enum class filled { no, zeros };

template <class T>
new_array<T> make_array(nb::handle shape, filled with = filled::no);

}  // namespace rowpool::python
