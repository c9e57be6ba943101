// What ops.py loads: one operator at a time, on all cores.

#include <algorithm>
#include <cstdio>
#include <cstring>

#include <rowpool/backend/executors.hpp>
#include <rowpool/core/detail/tasks.hpp>

#include "src/harness/named_ops.hpp"

namespace {

namespace rp = rowpool;

struct racer {
  rp::cpu::thread_pool pool{0};
  rp::bench::op_arguments arguments;
  std::vector<std::byte> workspace;
  std::vector<std::int64_t> vbe_storage = std::vector<std::int64_t>(1 << 16);
  rp::bench::bound_op call;
};

racer& current() {
  static racer only;
  return only;
}

}  // namespace

extern "C" {

ROWPOOL_API void rowpool_ops_begin(const std::int64_t* numbers, std::size_t count) {
  current().arguments = {.in = {},
                         .out = {},
                         .numbers = {numbers, numbers + count},
                         .options = {},
                         .vbe_storage = current().vbe_storage};
}

ROWPOOL_API void rowpool_ops_add(bool output, const char* type, void* data,
                                 const std::int64_t* shape, std::size_t rank) {
  const rp::ops::any_mutable_view tensor = rp::bench::tensor_of(type, data, {shape, rank});
  if (output) {
    current().arguments.out.push_back(tensor);
  } else {
    current().arguments.in.emplace_back(tensor);
  }
}

ROWPOOL_API void rowpool_ops_bind(const char* name, std::int64_t entries) {
  racer& all = current();
  const rp::cpu::executor exec(all.pool);
  all.workspace.resize(static_cast<std::size_t>(rp::ops::workspace_bytes(exec, entries).value()));
  all.arguments.options.workspace = all.workspace;
  all.call = rp::bench::bind_op(exec, name, all.arguments);
}

ROWPOOL_API bool rowpool_ops_run() {
  const rp::status outcome = current().call();
  return outcome.ok() || std::fprintf(stderr, "%s\n", outcome.message().c_str()) < 0;
}

/// The bytes in equal shares, one for each core.
ROWPOOL_API void rowpool_ops_memcpy(std::byte* to, const std::byte* from, std::size_t bytes,
                                    int threads) {
  const auto copy_share = [&](int share) {
    const auto start = [&](int i) {
      return bytes * static_cast<std::size_t>(i) / static_cast<std::size_t>(threads);
    };
    std::memcpy(to + start(share), from + start(share), start(share + 1) - start(share));
  };
  rp::detail::host::run_tasks(&current().pool, threads, copy_share);
}
}
