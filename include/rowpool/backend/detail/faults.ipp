#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <rowpool/backend/detail/operands.hpp>
#include <rowpool/backend/faults.hpp>  // NOLINT(misc-header-include-cycle)
#include <rowpool/core/detail/bits.hpp>
#include <rowpool/formats/row_format.hpp>

namespace rowpool {

ROWPOOL_COMPILED std::string fault_record::message(std::string_view subject) const {
  using detail::concat;
  const std::string who = subject.empty() ? concat("feature ", feature) : std::string(subject);
  const std::string where = concat(who, ", bag ", bag);
  const std::string_view argument = detail::name_of(feature, detail::operand_names);
  const std::string_view format = to_string(static_cast<row_format>(value));
  switch (kind) {
    case fault_kind::none: return {};
    case fault_kind::bad_index:
      return concat(where, ", position ", position, ": index ", value,
                    " is out of range; the table has ", limit, " rows");
    case fault_kind::unknown_id:
      return concat(where, ", position ", position, ": the table has no row for id ", value);
    case fault_kind::bad_remap:
      return concat(where, ", position ", position, ": the remapping gives row ", value,
                    "; the table stores ", limit);
    case fault_kind::bad_offsets:
      return concat(where, ": the offsets run from ", position, " to ", value,
                    "; expected them in order, within the ", limit, " indices");
    case fault_kind::bad_length:
      return concat(where, ": length ", value, " at position ", position, " does not fit the ",
                    limit, " indices");
    case fault_kind::bag_too_long:
      return concat(where, ": it has ", value, " ids; the feature has ", limit,
                    " position weights");
    case fault_kind::output_too_small:
      return concat(where, ": out has ", limit, " rows; expected at least ", value);
    case fault_kind::not_representable:
      return concat(where,
                    ": the result holds NaN or infinity, or a value, its scale or its bias "
                    "overflows, so it cannot be quantized");
    case fault_kind::row_not_finite:
      return concat("row ", position, " holds NaN or infinity, which ", format, " cannot encode");
    case fault_kind::scale_overflow:
      return concat("row ", position, " needs a scale or bias beyond the range of ",
                    detail::name_of(limit, detail::scale_type_names), ", so ", format,
                    " cannot encode it");
    case fault_kind::layout_exceeds_request:
      return concat(who, ": the VBE layout needs ", value,
                    " offsets, lengths or indices; the request has ", limit);
    case fault_kind::layout_exceeds_output:
      return concat(who, ": the VBE layout needs ", value, " elements; out has ", limit);
    case fault_kind::gradient_full:
      return concat("the sparse gradient has ", position, " entries and is to take ", value,
                    " more; its capacity is ", limit);
    case fault_kind::bad_gradient_row:
      return concat("entry ", position, " of the sparse gradient has row ", value,
                    "; the trained tables have ", limit, " rows");
    case fault_kind::bad_step:
      return concat("the step has count ", value, " and learning rate ",
                    detail::from_bits(static_cast<std::uint32_t>(limit)),
                    "; expected both finite, and 0 or more");
    case fault_kind::bad_entry:
      return concat(argument, "[", position, "] is ", value, "; expected ",
                    bag == -detail::int64_max ? concat("less than ", limit + 1)
                    : bag == limit            ? concat(bag)
                    : bag > limit             ? "none, as there is nothing to choose from"
                                              : concat("from ", bag, " to ", limit));
    case fault_kind::too_few_rows:
      return concat(argument, " has ", limit, " rows; expected at least ", value);
    case fault_kind::missing_entry:
      return concat(argument, " lacks ", value, ", and repeats another; expected a permutation");
    case fault_kind::sum_overflow:
      return concat("the sum up to ", argument, "[", position, "] does not fit in ", limit,
                    " bits");
    case fault_kind::value_overflow:
      return concat("row ", position, " holds a value beyond the range of ", format,
                    "; choose a wider format, or saturate");
    case fault_kind::gradient_not_finite:
      return concat("table ", feature, value == 1 ? ", row " : ", position ", position,
                    ": the gradient is not finite (NaN or infinity), or would overflow; nothing "
                    "was changed");
  }
  return "the fault record holds no fault that a call wrote";
}

ROWPOOL_COMPILED errc fault_record::code() const {
  switch (kind) {
    case fault_kind::bad_index:
    case fault_kind::unknown_id:
    case fault_kind::bad_gradient_row:
    case fault_kind::bad_remap: return errc::index_out_of_range;
    case fault_kind::bad_offsets:
    case fault_kind::bag_too_long:
    case fault_kind::bad_length: return errc::bad_offsets;
    case fault_kind::not_representable:
    case fault_kind::row_not_finite:
    case fault_kind::sum_overflow:
    case fault_kind::value_overflow:
    case fault_kind::gradient_not_finite:
    case fault_kind::scale_overflow: return errc::not_representable;
    case fault_kind::bad_entry:
      return feature <= static_cast<int>(detail::operand::batch_offsets) ? errc::bad_offsets
             : feature <= static_cast<int>(detail::operand::indices)     ? errc::index_out_of_range
                                                                         : errc::invalid_argument;
    default: return errc::invalid_argument;
  }
}

}  // namespace rowpool
