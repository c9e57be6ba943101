// Turns whatever ends rowpool-bench into an exit code and one line.

#include <cstdio>
#include <new>

#include "benchmarks/bench/commands/commands.hpp"

namespace rowpool::bench {
namespace {

exit_code complain(exit_code code, std::string_view message) {
  static_cast<void>(std::fprintf(stderr, "rowpool-bench: %s\n", printable(message).c_str()));
  return code;
}

exit_code exit_code_for(errc code) {
  return code == errc::io_error || code == errc::unsupported || code == errc::out_of_memory ||
                 code == errc::device_error
             ? system_failed
             : bad_input;
}

}  // namespace
}  // namespace rowpool::bench

int main(int argc, char** argv) {
  using namespace rowpool::bench;
  try {
    const exit_code code = run(argc, argv);
    return std::fflush(stdout) == 0 ? code
                                    : complain(system_failed, "cannot write to standard output");
  } catch (const rowpool::error& failure) {
    return complain(exit_code_for(failure.code()), failure.what());
  } catch (const std::bad_alloc&) {
    return complain(system_failed, "out of memory");
  } catch (const std::exception& failure) {
    return complain(system_failed, failure.what());
  }
}
