#include "python/bindings/arrays.hpp"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include <rowpool/core/detail/overlap.hpp>

namespace rowpool::python {
namespace {

using nb::dlpack::dtype_code;

/// Set under the GIL, and never released: an extension is not unloaded.
nb::handle numpy() {
  static nb::handle imported;
  if (!imported) {
    imported = nb::module_::import_("numpy").release();
  }
  return imported;
}

bool is(const array& given, dtype_code code, int bits) {
  return given.dtype() ==
         nb::dlpack::dtype{static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(bits), 1};
}

std::optional<row_format> float_format(const array& given) {
  return is(given, dtype_code::Float, 32)    ? row_format::fp32
         : is(given, dtype_code::Float, 16)  ? row_format::fp16
         : is(given, dtype_code::Bfloat, 16) ? std::optional(row_format::bf16)
                                             : std::nullopt;
}

std::string type_of(nb::handle given) {
  return nb::cast<std::string>(nb::str(nb::getattr(given, "dtype", nb::inst_name(given))));
}

/// Invalid if `given` is no array that DLPack or the buffer protocol can describe.
array import_array(nb::handle given, std::string_view name) {
  array found;
  if (given.is_none() || !nb::try_cast(given, found, false)) {
    return {};
  }
  if (found.device_type() != nb::device::cpu::value) {
    refuse(name, " is on a device; expected an array in the CPU's memory");
  }
  return found;
}

void check_rank(const array& given, std::string_view name, std::size_t rank) {
  if (given.ndim() != rank) {
    refuse(name, " has ", given.ndim(), " dimensions; expected ", rank);
  }
}

/// Whether the last axis has no gaps.
bool is_adjacent(const array& given) {
  const std::size_t last = given.ndim() - 1;
  return given.ndim() == 0 || given.size() == 0 || given.shape(last) == 1 ||
         given.stride(last) == 1;
}

/// The ints of a list, if it has only such of 64 bits. NumPy would make floats of a list that has
/// both small ones and ones from 2^63 on.
std::optional<array> from_listed_ints(nb::handle given) {
  if (!nb::isinstance<nb::list>(given) && !nb::isinstance<nb::tuple>(given)) {
    return std::nullopt;
  }
  const nb::tuple values(given);
  const auto made = make_array<std::int64_t>(nb::make_tuple(values.size()));
  for (std::size_t i = 0; i < values.size(); ++i) {
    nb::object value = values[i];
    if (!nb::isinstance<nb::int_>(value) && nb::isinstance(value, numpy().attr("integer"))) {
      value = nb::int_(value);
    }
    std::uint64_t bits = 0;
    if (nb::try_cast(value, bits, false)) {
      made.data[i] = static_cast<std::int64_t>(bits);
    } else if (!nb::try_cast(value, made.data[i], false)) {
      return std::nullopt;
    }
  }
  return nb::cast<array>(made.object);
}

/// NumPy has no bfloat16, so it cannot make this copy.
array widen_bfloat16(const array& given, std::string_view name, std::size_t rank) {
  check_rank(given, name, rank);
  const std::int64_t rows = rank == 2 ? given.shape_ptr()[0] : 1;
  const std::int64_t columns = given.shape_ptr()[rank - 1];
  const auto made =
      make_array<float>(rank == 2 ? nb::make_tuple(rows, columns) : nb::make_tuple(columns));
  const auto* values = static_cast<const std::byte*>(given.data());
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    const std::int64_t place = i / columns * given.stride(0) + i % columns * given.stride(rank - 1);
    bfloat16 value;
    std::memcpy(&value, values + 2 * place, sizeof value);
    made.data[i] = static_cast<float>(value);
  }
  return nb::cast<array>(made.object);
}

/// `kinds` are NumPy's letters for the types that convert to `type`.
array copy_as(nb::handle given, std::string_view name, const char* type, std::string_view kinds) {
  try {
    const bool is_foreign = !nb::hasattr(given, "__array__") && nb::hasattr(given, "__dlpack__");
    const nb::object values = numpy().attr(is_foreign ? "from_dlpack" : "asarray")(given);
    const auto kind = nb::cast<std::string>(values.attr("dtype").attr("kind"));
    if (kinds.find(kind) == std::string_view::npos &&
        nb::cast<std::size_t>(values.attr("size")) != 0) {
      refuse(name, " holds ", type_of(values), "; expected ",
             kinds == "iu" ? "integers" : "real numbers");
    }
    return nb::cast<array>(values.attr("astype")(type, "C"));
  } catch (const nb::python_error& failure) {
    if (!failure.matches(PyExc_Exception)) {
      throw;
    }
    refuse(name, " is no array: ", nb::cast<std::string>(nb::str(failure.value())));
  }
}

/// `found` is `given` as `import_array` sees it.
array copy_as_floats(nb::handle given, const array& found, std::string_view name,
                     std::size_t rank) {
  return found.is_valid() && is(found, dtype_code::Bfloat, 16)
             ? widen_bfloat16(found, name, rank)
             : copy_as(given, name, "float32", "fiu");
}

/// Checks a matrix, and returns the bytes from one row to the next.
std::int64_t row_stride_of(const array& given, std::string_view name) {
  check_rank(given, name, 2);
  if (!is_adjacent(given)) {
    refuse(name, " has a column stride of ", given.stride(1),
           "; expected a row-major matrix, such as numpy.ascontiguousarray gives");
  }
  const bool has_stride = given.shape(0) > 1 && given.shape(1) > 0;
  return (has_stride ? given.stride(0) : given.shape_ptr()[1]) *
         static_cast<std::int64_t>(given.itemsize());
}

borrowed<mutable_table_view> view_floats(array given, std::string_view name) {
  const std::int64_t stride = row_stride_of(given, name);
  mutable_table_view rows(const_cast<void*>(given.data()), given.shape_ptr()[0],
                          given.shape_ptr()[1], {float_format(given).value()});
  rows.row_stride = stride;
  return {std::move(given), rows};
}

/// The addresses from an array's first byte up to its end.
std::pair<std::intptr_t, std::intptr_t> extent_of(const array& given) {
  const auto item = static_cast<std::int64_t>(given.itemsize());
  auto first = reinterpret_cast<std::intptr_t>(given.data());
  auto end = first + item;
  for (std::size_t axis = 0; axis < given.ndim(); ++axis) {
    const std::int64_t reach = (given.shape_ptr()[axis] - 1) * given.stride(axis) * item;
    (reach < 0 ? first : end) += reach;
  }
  return {first, end};
}

}  // namespace

gil_released::~gil_released() {
  try {
    PyEval_RestoreThread(saved_);
  } catch (...) {
    // At exit, Python ends a daemon thread here by unwinding it, which a destructor cannot pass on.
    while (true) {
      std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }
}

borrowed<index_span> integers_of(nb::handle given, std::string_view name) {
  array found = import_array(given, name);
  const auto has_bits = [&](int bits) {
    return is(found, dtype_code::Int, bits) || is(found, dtype_code::UInt, bits);
  };
  if (!found.is_valid() || !(has_bits(32) || has_bits(64)) || !is_adjacent(found)) {
    const std::optional<array> listed = from_listed_ints(given);
    found = listed ? *listed : copy_as(given, name, "int64", "iu");
  }
  check_rank(found, name, 1);
  const std::int64_t size = found.shape_ptr()[0];
  const index_span values = has_bits(64)
                                ? index_span(static_cast<const std::int64_t*>(found.data()), size)
                            : is(found, dtype_code::Int, 32)
                                ? index_span(static_cast<const std::int32_t*>(found.data()), size)
                                : index_span(static_cast<const std::uint32_t*>(found.data()), size);
  detail::check_array(name, values).throw_if_error();
  return {std::move(found), values};
}

borrowed<std::span<const float>> floats_of(nb::handle given, std::string_view name) {
  array found = import_array(given, name);
  if (!found.is_valid() || !is(found, dtype_code::Float, 32) || !is_adjacent(found)) {
    found = copy_as_floats(given, found, name, 1);
  }
  check_rank(found, name, 1);
  const std::span values(static_cast<const float*>(found.data()), found.shape(0));
  return {std::move(found), values};
}

borrowed<mutable_table_view> matrix_or_copy_of(nb::handle given, std::string_view name) {
  const array found = import_array(given, name);
  const bool is_usable = found.is_valid() && float_format(found) && is_adjacent(found) &&
                         found.ndim() == 2 &&
                         (found.shape(0) <= 1 || found.stride(0) >= found.shape_ptr()[1]);
  return view_floats(is_usable ? found : copy_as_floats(given, found, name, 2), name);
}

borrowed<mutable_table_view> matrix_of(nb::handle given, std::string_view name, use wanted) {
  array found = import_array(given, name);
  if (!found.is_valid() || !float_format(found)) {
    refuse(name, " is ", type_of(given), "; expected an array of float32, float16 or bfloat16");
  }
  if (nb::ndarray<> writable; wanted == use::write && !nb::try_cast(given, writable, false)) {
    refuse(name, " is read-only; expected an array that can be written");
  }
  return view_floats(std::move(found), name);
}

borrowed<tensor_view<const std::byte, 2>> bytes_of(nb::handle given, std::string_view name) {
  array found = import_array(given, name);
  if (!found.is_valid() || !is(found, dtype_code::UInt, 8)) {
    refuse(name, " is ", type_of(given), "; expected an array of uint8");
  }
  const std::int64_t stride = row_stride_of(found, name);
  const auto rows = view(static_cast<const std::byte*>(found.data()), found.shape_ptr()[0],
                         found.shape_ptr()[1], stride);
  return {std::move(found), rows};
}

detail::lookup_output output_of(const mutable_table_view& matrix) {
  const std::int64_t bytes = bits_per_value(matrix.layout.format) / 8;
  return {matrix.data, matrix.rows,  matrix.width, bytes, matrix.row_stride / bytes,
          1,           matrix.layout};
}

void check_apart(const array& out, const array& input, std::string_view name) {
  if (input.is_valid() && input.size() != 0 && out.size() != 0) {
    const auto [first, end] = extent_of(out);
    const auto [other_first, other_end] = extent_of(input);
    if (std::max(first, other_first) < std::min(end, other_end)) {
      refuse("out overlaps ", name, "; expected memory of its own");
    }
  }
}

void check_apart(const array& out, std::span<const table_view> tables) {
  const auto [first, end] = extent_of(out);
  for (const table_view& each : tables) {
    const detail::strided_bytes rows(0, each.data, each.rows, row_bytes(each.layout, each.width),
                                     each.row_stride);
    if (out.size() != 0 && std::max(first, static_cast<std::intptr_t>(rows.begin)) <
                               std::min(end, static_cast<std::intptr_t>(rows.end))) {
      refuse("out overlaps table ", &each - tables.data(), "; expected memory of its own");
    }
  }
}

template <class T>
new_array<T> make_array(nb::handle shape, filled with) {
  const char* type = std::is_same_v<T, float> ? "float32" : sizeof(T) == 8 ? "int64" : "uint8";
  auto made =
      nb::borrow<numpy_array>(numpy().attr(with == filled::zeros ? "zeros" : "empty")(shape, type));
  Py_buffer memory;
  if (PyObject_GetBuffer(made.ptr(), &memory, PyBUF_WRITABLE) != 0) {
    throw nb::python_error();
  }
  T* data = static_cast<T*>(memory.buf);
  PyBuffer_Release(&memory);
  return {std::move(made), data};
}

template new_array<float> make_array(nb::handle, filled);
template new_array<std::int64_t> make_array(nb::handle, filled);
template new_array<std::byte> make_array(nb::handle, filled);

}  // namespace rowpool::python
