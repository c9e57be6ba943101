#include <array>
#include <cstring>
#include <exception>

#include "python/bindings/objects.hpp"

namespace rowpool::python {
namespace {

constexpr std::array<std::string_view, 10> code_names{
    "ok",          "invalid_argument", "index_out_of_range", "bad_offsets", "not_representable",
    "unsupported", "out_of_memory",    "io_error",           "bad_file",    "device_error"};

void raise_error(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error& failure) {
    const nb::handle error_type(static_cast<PyObject*>(type));
    // A message may quote a path, which may have any bytes.
    const nb::object raised =
        error_type(nb::bytes(failure.what()).attr("decode")("utf-8", "backslashreplace"));
    raised.attr("code") = detail::name_of(failure.code(), code_names);
    PyErr_SetObject(error_type.ptr(), raised.ptr());
  }
}

void bind_all(nb::module_& package) {
  package.doc() = "Embedding lookups, training steps and row stores on NumPy and DLPack arrays.";
  package.attr("__version__") = version;
  const nb::handle type = PyErr_NewExceptionWithDoc(
      "rowpool.Error", "A call was refused or failed. `code` names the reason, such as 'bad_file'.",
      nullptr, nullptr);
  type.attr("code") = "";
  package.attr("Error") = type;
  nb::register_exception_translator(raise_error, type.ptr());

  nb::class_<cpu::thread_pool>(package, "ThreadPool",
                               "Threads that any number of calls may share, as their `pool`.")
      .def(
          "__init__",
          [](cpu::thread_pool* self, int threads) {
            constexpr int most = 4096;
            if (threads < 0 || threads > most) {
              refuse("threads is ", threads, "; expected from 0 to ", most);
            }
            new (self) cpu::thread_pool(threads);
          },
          "threads"_a = 0, "`threads` includes the caller. 0 gives one for each core.")
      .def_prop_ro("threads", &cpu::thread_pool::concurrency);

  bind_tables(package);
  bind_plans(package);
  bind_models(package);
  bind_training(package);
  bind_stores(package);
}

}  // namespace
}  // namespace rowpool::python

NB_MODULE(rowpool, package) {  // NOLINT
  // Objects that a daemon thread still holds at exit are no leak.
  nanobind::set_leak_warnings(false);
  rowpool::python::bind_all(package);
}
