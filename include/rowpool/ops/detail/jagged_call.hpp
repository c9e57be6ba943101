#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/ops/detail/call.hpp>
#include <rowpool/ops/detail/jagged_passes.hpp>
#include <rowpool/ops/jagged_views.hpp>

namespace rowpool::ops::detail {

/// A call on jagged values and a padded tensor, whose shape gives each level's extent.
class jagged_call : public call {
 public:
  /// An `operand` may have a batch of 1.
  enum class dense_use : std::uint8_t { whole, operand };

  jagged_call(const any_executor& exec, const ops::options& given, const jagged_offsets& offsets,
              const any_view& values, const any_view& dense, dense_use use = dense_use::whole)
      : call(exec, given), offsets_(offsets), values_(values), dense_(dense) {
    const auto levels = static_cast<int>(offsets.size());
    require(levels >= 1 && levels <= most_levels, "there are ", offsets.size(),
            " levels of offsets; expected from 1 to ", most_levels);
    shape_.row_bytes = measure("values", values, access::read, false).bytes;
    measure("the dense tensor", dense, access::read, false);
    for (std::size_t level = 0; ok() && level < offsets.size(); ++level) {
      read("offsets", offsets[level]);
      require(level == 0 || !offsets[level].empty(),
              "offsets is empty; expected one entry more than there are segments");
    }
    if (ok() && (dense.type != values.type || dense.rank != levels + values.rank ||
                 !std::equal(values.shape.begin() + 1, values.shape.begin() + values.rank,
                             dense.shape.begin() + levels + 1))) {
      note(invalid("the dense tensor is ", describe(dense), " and values is ", describe(values),
                   "; expected the same type, and the axes batch, ", levels,
                   " of lengths, and those of a row"));
    }
    require(offsets.ends().keep <= side::end && offsets.ends().pad <= side::end,
            "the ends of the offsets are no enumerators");
    shape_.broadcasts =
        ok() && use == dense_use::operand && dense.rows() == 1 && !offsets[0].empty();
    batch_ = shape_.broadcasts ? offsets[0].size() - 1 : dense.rows();
    require_size("offsets", offsets[0], ok() ? batch_ + 1 : 0,
                 "one more than the dense tensor's batch");
    if (ok()) {
      lay_out(levels);
    }
  }

  /// Another argument in the shape of one of those.
  const std::byte* read_jagged(std::string_view name, const any_view& given) {
    require_like(name, given, "values", values_, 0);
    return read(name, given).data;
  }
  const std::byte* read_dense(std::string_view name, const any_view& given) {
    require_like(name, given, "the dense tensor", dense_, 0);
    return read(name, given).data;
  }

  /// The dense tensor's shape, with the whole batch.
  [[nodiscard]] any_view of_all_samples() const {
    any_view all = dense_;
    all.shape[0] = batch_;
    return all;
  }

  [[nodiscard]] bool broadcasts() const { return shape_.broadcasts; }

  /// `out` may be the very memory of `same`.
  std::byte* write_like(std::string_view name, const any_mutable_view& out, bool dense,
                        const std::byte* same = nullptr) {
    require_like(name, out, dense ? "the dense tensor" : "values", dense ? dense_ : values_, 0);
    return same != nullptr && out.data == same ? measure(name, out, access::write, false).data
                                               : write(name, out).data;
  }

  /// After all arguments are named.
  void check(bool writes_values) {
    for (std::size_t level = 0; ok() && level < offsets_.size(); ++level) {
      const std::int64_t rows = writes_values ? int64_max : values_.rows();
      check_offsets(operand::offsets, offsets_[level],
                    level + 1 < offsets_.size()
                        ? std::max<std::int64_t>(offsets_[level + 1].size() - 1, 0)
                        : rows);
    }
    if (writes_values) {
      check_output(shape_.inner, values_.rows());
    }
  }

  void to_dense(operation how, const std::byte* a, const std::byte* b, std::byte* out,
                std::uint64_t padding = 0) {
    if (ok()) {
      run(write_dense{{lines_, shape_.line_bytes(), grain_of(a, b, out, shape_.row_bytes)},
                      shape_,
                      how,
                      a,
                      b,
                      out,
                      padding});
    }
  }

  void to_jagged(operation how, const std::byte* x, const std::byte* dense, std::byte* out) {
    if (ok()) {
      run(write_jagged{{shape_.inner.size() + 1, values_.rows() * shape_.row_bytes,
                        grain_of(x, dense, out, shape_.row_bytes)},
                       shape_,
                       how,
                       x,
                       dense,
                       out});
    }
  }

  void sum_over_batch(const std::byte* a, bool is_dense, const std::byte* b, std::byte* out) {
    if (ok()) {
      run(sum_samples{{shape_.lines_a_sample, shape_.line_bytes(), shape_.type.bytes},
                      shape_,
                      batch_,
                      is_dense,
                      a,
                      b,
                      out});
    }
  }

  /// The bytes of `number` as an element, repeated.
  std::uint64_t pattern_of(const any_number& number) {
    const int bits = 8 * shape_.type.bytes;
    std::uint64_t pattern = shape_.type.kind >= number_kind::ieee_float
                                ? float_bits(number.real())
                                : integer_bits(number, bits);
    pattern &= ~std::uint64_t{0} >> (64 - bits);
    for (int filled = bits; filled < 64; filled *= 2) {
      pattern |= pattern << filled;
    }
    return pattern;
  }

 private:
  void lay_out(int levels) {
    shape_.type = values_.type;
    shape_.keeps_end = offsets_.ends().keep == side::end;
    shape_.pads_start = offsets_.ends().pad == side::start;
    shape_.outer_levels = levels - 1;
    shape_.inner = offsets_[offsets_.size() - 1];
    shape_.inner_extent = dense_.shape.data()[levels];
    for (int level = 0; level < shape_.outer_levels; ++level) {
      shape_.outer[level] = offsets_[static_cast<std::size_t>(level)];
      shape_.outer_extents[level] = dense_.shape.data()[level + 1];
      shape_.lines_a_sample = times(shape_.lines_a_sample, shape_.outer_extents[level]);
    }
    lines_ = times(batch_, shape_.lines_a_sample);
  }

  [[nodiscard]] std::uint64_t float_bits(double value) const {
    if (shape_.type.bytes == 8) {
      return std::bit_cast<std::uint64_t>(value);
    }
    const auto single = static_cast<float>(value);
    return shape_.type.bytes == 4
               ? to_bits(single)
               : (shape_.type.kind == number_kind::brain_float ? bfloat16(single).bits
                                                               : float16(single).bits);
  }

  std::uint64_t integer_bits(const any_number& number, int bits) {
    const bool whole =
        std::abs(number.real()) <= 0x1p53 && std::trunc(number.real()) == number.real();
    const std::int64_t value =
        number.integer().value_or(whole ? static_cast<std::int64_t>(number.real()) : 0);
    const bool is_signed = shape_.type.kind == number_kind::signed_integer;
    const std::int64_t beyond = bits == 64 ? 0 : value >> (is_signed ? bits - 1 : bits);
    require((whole || number.integer()) && (beyond == 0 || (is_signed && beyond == -1)),
            "padding is ", number.real(), ", which an integer of ", bits, " bits cannot hold");
    return static_cast<std::uint64_t>(value);
  }

  const jagged_offsets& offsets_;
  any_view values_;
  any_view dense_;
  jagged_shape shape_;
  std::int64_t batch_ = 0;
  std::int64_t lines_ = 0;
};

/// Jagged values with no rows, which a dense tensor of so many levels could hold.
inline any_view values_like(const any_view& dense, std::size_t levels) {
  any_view values = dense;
  const int dropped = std::min(static_cast<int>(std::min(levels, jagged_offsets::max_levels)),
                               std::max(dense.rank - 1, 0));
  values.rank -= dropped;
  std::shift_left(values.shape.begin(), values.shape.end(), dropped);
  values.shape[0] = 0;
  return values;
}

inline status combine_to_jagged(const any_executor& exec, operation how, const any_view& x,
                                const jagged_offsets& offsets, const any_view& y,
                                const any_mutable_view& out, const ops::options& given) {
  jagged_call op(exec, given, offsets, x, y, jagged_call::dense_use::operand);
  op.require_arithmetic("x", x);
  const std::byte* jagged = op.read_jagged("x", x);
  const std::byte* dense = op.read_dense("y", y);
  std::byte* to = op.write_like("out", out, false, jagged);
  op.check(false);
  op.to_jagged(how, jagged, dense, to);
  return op.finish();
}

}  // namespace rowpool::ops::detail
