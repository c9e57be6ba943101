#pragma once

// Checks and describes DLPack tensors.

#include <dlpack/dlpack.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include <rowpool/core/float16.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/core/tensor_view.hpp>
#include <rowpool/formats/detail/table_checks.hpp>

namespace rowpool::detail {

template <class T>
constexpr DLDataType dlpack_type() {
  using plain = std::remove_const_t<T>;
  static_assert(float_type<T> || (std::is_arithmetic_v<T> && !std::is_same_v<plain, bool>));
  const DLDataTypeCode code = std::is_same_v<plain, bfloat16> ? kDLBfloat
                              : !std::is_integral_v<T>        ? kDLFloat
                              : std::is_signed_v<T>           ? kDLInt
                                                              : kDLUInt;
  return {static_cast<std::uint8_t>(code), 8 * sizeof(T), 1};
}

inline std::string describe_dlpack(const DLDataType& type) {
  constexpr std::array<std::string_view, 5> names{"int", "uint", "float", "handle", "bfloat"};
  return concat(name_of(type.code, names), type.bits,
                type.lanes == 1 ? "" : concat(" x ", type.lanes));
}

inline std::string describe_dlpack(const DLDevice& device) {
  const bool cuda = device.device_type == kDLCUDA;
  return device.device_type == kDLCPU
             ? "the CPU"
             : concat(
                   "device ", device.device_id,
                   cuda ? " of CUDA" : concat(" of type ", static_cast<int>(device.device_type)));
}

inline status check_dlpack_device(const DLDevice& found, const DLDevice& reader) {
  const DLDeviceType type = found.device_type;
  const bool same = type == reader.device_type &&
                    (type == kDLCPU || (type == kDLCUDA && found.device_id == reader.device_id));
  const bool shared = (type == kDLCUDAHost || type == kDLCUDAManaged) &&
                      (reader.device_type == kDLCPU || reader.device_type == kDLCUDA);
  return same || shared ? status{}
                        : invalid("it is on ", describe_dlpack(found), "; expected memory that ",
                                  describe_dlpack(reader), " can use");
}

template <class T, int Rank>
result<tensor_view<T, Rank>> view_dlpack(const DLTensor& given, const DLDevice& reader) {
  constexpr DLDataType wanted = dlpack_type<T>();
  if (given.dtype.code != wanted.code || given.dtype.bits != wanted.bits ||
      given.dtype.lanes != 1) {
    return invalid("it is ", describe_dlpack(given.dtype), "; expected ", describe_dlpack(wanted));
  }
  if (given.ndim != Rank || given.shape == nullptr) {
    return invalid("it has ", given.shape != nullptr ? given.ndim : 0, " dimensions; expected ",
                   Rank);
  }
  ROWPOOL_TRY(check_dlpack_device(given.device, reader));
  tensor_view<T, Rank> made;
  std::int64_t size = 1;
  for (int axis = Rank - 1; axis >= 0; --axis) {
    const std::int64_t extent = given.shape[axis];
    // Producers give any stride to an axis that has no second entry.
    const std::int64_t stride = given.strides != nullptr && extent > 1 ? given.strides[axis] : size;
    if (extent < 0 || !product_fits(size, extent) ||
        magnitude(stride) > int64_max / 8 / Rank / (extent > 0 ? extent : 1)) {
      return invalid("axis ", axis, " has ", extent, " entries, ", stride,
                     " apart, which no memory could hold");
    }
    made.shape[axis] = extent;
    made.strides[axis] = stride;
    size *= extent;
  }
  if (size > 0 && made.strides[Rank - 1] != 1) {
    return invalid("its last axis has stride ", made.strides[Rank - 1],
                   "; expected 1: make it contiguous first");
  }
  std::byte* first =
      given.data != nullptr ? static_cast<std::byte*>(given.data) + given.byte_offset : nullptr;
  ROWPOOL_TRY(check_array("its data", first, size, alignof(T)));
  made.data = reinterpret_cast<T*>(first);
  return made;
}

struct dlpack_deleter {
  /// A producer that has nothing to free may give no deleter.
  template <class Managed>
  void operator()(Managed* tensor) const {
    if (tensor->deleter != nullptr) {
      tensor->deleter(tensor);
    }
  }
};

/// Fills the fields that both kinds of managed tensor have.
template <class Managed, class T, int Rank>
std::unique_ptr<Managed, dlpack_deleter> manage(const tensor_view<T, Rank>& values, DLDevice device,
                                                std::shared_ptr<const void> owner) {
  struct context {
    tensor_view<T, Rank> values;
    std::shared_ptr<const void> owner;
    Managed managed;
  };
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the device is set below.
  auto* made = new context{values, std::move(owner), {}};
  // DLPack asks for a null pointer in an empty tensor.
  void* data = values.size() > 0 ? const_cast<std::remove_const_t<T>*>(values.data) : nullptr;
  made->managed.dl_tensor = {
      data, device, Rank, dlpack_type<T>(), made->values.shape, made->values.strides, 0};
  made->managed.manager_ctx = made;
  made->managed.deleter = [](Managed* self) { delete static_cast<context*>(self->manager_ctx); };
  return std::unique_ptr<Managed, dlpack_deleter>(&made->managed);
}

}  // namespace rowpool::detail
