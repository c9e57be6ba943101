// Writes configs as JSON, with the keys in FBGEMM's order.

#include <nlohmann/json.hpp>

#include "src/support/files.hpp"
#include "src/workload/config_checks.hpp"
#include "src/workload/config_keys.hpp"

namespace rowpool::workload {
namespace detail {
namespace {

using nlohmann::ordered_json;

struct writer {
  using json = ordered_json;

  static json write(bool value) { return value; }
  static json write(double value) { return value; }
  static json write(std::int64_t value) { return value; }
  static json write(const std::string& value) { return value; }
  static json write(spread value) { return value == spread::normal ? "normal" : "uniform"; }
  static json write(const table_shape& value) { return {value.rows, value.width}; }

  /// FBGEMM cannot read the "None" that it writes.
  static json write(const std::optional<integer_type>& value) {
    return value == integer_type::int32 ? "torch.int32" : "torch.int64";
  }

  template <class T>
  static json write(const std::optional<T>& value) {
    return value ? write(*value) : json();
  }

  template <class T>
  static json write(const std::vector<T>& values) {
    json list = json::array();
    for (const T& each : values) {
      list.push_back(write(each));
    }
    return list;
  }

  template <class Config>
  static json write(const Config& config) {
    json object;
    for_each_key(config, [&](const char* key, const auto& member, need needed) {
      json value = write(member);
      object[key] = needed == need::optional && value == json::array() ? json() : std::move(value);
    });
    return object;
  }
};

std::string text_of(const ordered_json& top) {
  return top.dump(1, ' ', false, ordered_json::error_handler_t::replace) + '\n';
}

status save(const std::filesystem::path& path, const result<std::string>& text) {
  ROWPOOL_TRY(about(text.status(), path.string()));
  return replace_file(path, [&](std::FILE* stream) {
    return std::fwrite(text->data(), 1, text->size(), stream) == text->size();
  });
}

}  // namespace
}  // namespace detail

result<std::string> to_json(const data_config& config) {
  ROWPOOL_TRY(detail::check(config, detail::rules::file));
  detail::ordered_json top = detail::writer::write(config);
  if (!config.bags.feature_sigmas.empty()) {
    top[detail::extension_key] =
        detail::writer::write(detail::extension{.feature_sigmas = config.bags.feature_sigmas});
  }
  return detail::text_of(top);
}

result<std::string> to_json(const benchmark_config& config) {
  ROWPOOL_TRY(detail::check(config));
  return detail::text_of(detail::writer::write(config));
}

status save_config(const std::filesystem::path& path, const data_config& config) {
  return detail::save(path, to_json(config));
}

status save_config(const std::filesystem::path& path, const benchmark_config& config) {
  return detail::save(path, to_json(config));
}

}  // namespace rowpool::workload
