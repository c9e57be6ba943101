#pragma once

#include <algorithm>
#include <cstdint>

#include <rowpool/ops/detail/call.hpp>
#include <rowpool/ops/detail/string_passes.hpp>
#include <rowpool/ops/strings.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

ROWPOOL_COMPILED status hash_strings(const any_executor& exec, std::string_view text,
                                     index_span offsets, mutable_index_span out,
                                     const options& options) {
  using namespace ops::detail;
  const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
  call op(exec, options);
  op.admit_array("text", bytes, std::ssize(text), 1, access::read);
  op.read("offsets", offsets);
  op.write("out", out);
  op.require(out.empty() || out.element_bytes() == 8, "out has entries of 32 bits; expected 64");
  op.require_size("offsets", offsets, op.ok() ? out.size() + 1 : 0, "one more than out has");
  op.check_offsets(operand::offsets, offsets, std::ssize(text));
  const std::int64_t cost = 64 + std::ssize(text) / std::max<std::int64_t>(out.size(), 1);
  op.run(hash_each_string{{out.size(), cost}, bytes, offsets, out});
  return op.finish();
}

}  // namespace rowpool::ops
