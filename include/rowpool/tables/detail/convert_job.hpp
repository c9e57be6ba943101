#pragma once

#include <cstdint>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/backend/detail/fault_rules.hpp>
#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/formats/table_view.hpp>

namespace rowpool::detail {

enum class clip_action : std::uint8_t { none, refuse, saturate };

struct clip_rule {
  value_limit limit;
  clip_action action;
};

/// A change of row format, as back ends receive it.
struct convert_job {
  table_view from;
  mutable_table_view to;
  /// Whether a refused row must leave `to` as it was, at the cost of reading `from` twice.
  bool all_or_nothing;
  fault_record* first_fault = nullptr;
  bool saturate = false;

  /// Whether the source's format has values that the destination's would clip.
  [[nodiscard]] bool may_clip() const {
    // No sum of an FP16 bias and 255 FP16 scales reaches 2^25.
    const bool small_scales =
        has_biases(from.layout.format) && from.layout.scale_type == scale_type::fp16;
    // A block or an FP8 code from elsewhere may hold more than its encoder would write.
    const std::uint32_t largest = small_scales                     ? to_bits(0x1p25F)
                                  : has_blocks(from.layout.format) ? float_infinity
                                  : from.layout.format == row_format::fp8
                                      ? to_bits(fp8_format_of(from.layout).magnitudes.decode(0x7F))
                                      : limit_of(from.layout).largest;
    return !same_encoding(from.layout, to.layout) && largest > limit_of(to.layout).largest_fitting;
  }

  [[nodiscard]] bool may_refuse() const {
    return takes_any_value(to.layout.format) ? may_clip() && !saturate
                                             : !same_encoding(from.layout, to.layout);
  }

  /// What is done with each decoded value before it is encoded. The encoders of 8-bit floats and of
  /// blocks have their own check.
  [[nodiscard]] clip_rule clipping() const {
    return {limit_of(to.layout), !may_clip()                         ? clip_action::none
                                 : saturate                          ? clip_action::saturate
                                 : takes_any_value(to.layout.format) ? clip_action::refuse
                                                                     : clip_action::none};
  }
};

ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, const convert_job& job);

/// Checks the job, and runs it.
ROWPOOL_COMPILED status run_convert(const device& on, convert_job job);

}  // namespace rowpool::detail
