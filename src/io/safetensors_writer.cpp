#include <algorithm>
#include <cstdio>

#include <nlohmann/json.hpp>

#include "src/io/any_memory.hpp"
#include "src/io/format.hpp"
#include "src/support/checksum.hpp"
#include "src/support/files.hpp"

namespace rowpool::io {
namespace {

using namespace detail;
using nlohmann::json;

std::int64_t size_of(const strided_tensor& each) {
  return each.pieces * (each.make ? each.stride : std::ssize(each.header.bytes));
}

/// The format allows no padding between tensors, so they are aligned by their order alone: those
/// whose size keeps the next one better aligned come first.
int alignment_rank(const strided_tensor& each) {
  return std::countr_zero(static_cast<std::uint64_t>(size_of(each)) | 128U);
}

result<std::string> make_header(std::span<const strided_tensor> tensors, const metadata& notes) {
  json header = json::object();
  header[metadata_key] = notes;
  std::int64_t offset = 0;
  for (const strided_tensor& each : tensors) {
    const tensor& about = each.header;
    if (const auto mismatch = size_mismatch(about, size_of(each))) {
      return invalid("tensor '", about.name, "': ", *mismatch);
    }
    if (header.contains(about.name)) {
      return invalid("the name '", about.name, "' is used twice");
    }
    header[about.name] = {{"dtype", about.dtype},
                          {"shape", about.shape},
                          {"data_offsets", {offset, offset + size_of(each)}}};
    offset += size_of(each);
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const json::type_error&) {
    return invalid("a name or a piece of metadata is not UTF-8");
  }
  // Trailing spaces put the data on a cache line when the file is mapped.
  text.resize(
      static_cast<std::size_t>(round_up(std::ssize(text) + length_bytes, 128) - length_bytes), ' ');
  if (text.size() > max_header_bytes) {
    return invalid("the header has ", text.size(), " bytes; safetensors allows ", max_header_bytes);
  }
  return text;
}

struct output_stream {
  bool put(const void* data, std::size_t size) const {
    if (sum != nullptr) {
      sum->add(data, size);
    }
    return size == 0 || std::fwrite(data, 1, size, stream) == size;
  }

  std::FILE* stream;
  running_checksum* sum;  ///< Or null.
};

bool put_as_made(const output_stream& out, const strided_tensor& each, status& made) {
  const std::int64_t most = ceil_div(std::int64_t{1} << 22, each.stride);
  std::vector<std::byte> bytes;
  for (std::int64_t first = 0; first < each.pieces; first += most) {
    bytes.resize(static_cast<std::size_t>(std::min(most, each.pieces - first) * each.stride));
    made = each.make(first, bytes);
    if (!made || !out.put(bytes.data(), bytes.size())) {
      return false;
    }
  }
  return true;
}

/// Has a tensor that is in device memory, or has gaps, made by copies as it is written.
status prepare_to_read(strided_tensor& each, any_memory& memory) {
  if (each.make || size_of(each) == 0) {
    return {};
  }
  const std::span<const std::byte> piece = each.header.bytes;
  const auto place = memory.await(each.header.name, piece.data());
  const bool dense = each.pieces == 1 || each.stride == std::ssize(piece);
  if (!place || (dense && (*place)->is_host())) {
    return place.status();
  }
  // Dense bytes may be cut anywhere, which bounds the buffer also for a tensor in one piece.
  const std::int64_t bytes = dense ? 1 : std::ssize(piece);
  const std::int64_t stride = dense ? 1 : each.stride;
  each.pieces = size_of(each) / bytes;
  each.stride = bytes;
  each.make = [=, on = *place](std::int64_t first, std::span<std::byte> to) {
    return copy_now(*on, {to.data(), bytes, piece.data() + first * stride, stride,
                          std::ssize(to) / bytes, bytes});
  };
  return {};
}

}  // namespace

status detail::save_strided(const std::filesystem::path& path, std::vector<strided_tensor> tensors,
                            const metadata& notes, bool is_sealed) {
  std::ranges::sort(tensors, {}, [](const strided_tensor& each) {
    return std::pair(-alignment_rank(each), std::string_view(each.header.name));
  });
  running_checksum sum;
  if (is_sealed) {
    tensors.push_back({{std::string(seal_name), "U8", {8}, {}},
                       1,
                       8,
                       [&](std::int64_t /*first*/, std::span<std::byte> to) {
                         store(to.data(), sum.value());
                         return status{};
                       }});
  }
  const auto header = make_header(tensors, notes);
  ROWPOOL_TRY(about(header.status(), path.string()));
  any_memory memory;
  for (strided_tensor& each : tensors) {
    ROWPOOL_TRY(about(prepare_to_read(each, memory), path.string()));
  }
  status made;
  const status written = replace_file(path, [&](std::FILE* stream) {
    const std::uint64_t length = header->size();
    const output_stream out{stream, is_sealed ? &sum : nullptr};
    return out.put(&length, sizeof length) && out.put(header->data(), length) &&
           std::ranges::all_of(tensors, [&](const strided_tensor& each) {
             return each.make ? put_as_made(out, each, made)
                              : out.put(each.header.bytes.data(), to_size(size_of(each)));
           });
  });
  return made ? written : made;
}

status save_tensors(const std::filesystem::path& path, std::span<const tensor> tensors,
                    const metadata& notes) {
  std::vector<strided_tensor> whole;
  for (const tensor& each : tensors) {
    whole.push_back({each});
  }
  return detail::save_strided(path, std::move(whole), notes);
}

}  // namespace rowpool::io
