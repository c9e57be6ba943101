// Configs from and to JSON.

#include <cmath>
#include <fstream>
#include <set>

#include <nlohmann/json.hpp>

#include "src/io/files.hpp"
#include "src/workload/config_checks.hpp"
#include "src/workload/config_keys.hpp"

namespace rowpool::workload {
namespace detail {
namespace {

using json = nlohmann::ordered_json;

/// A reporter writes about 700 bytes a feature, four levels deep.
constexpr std::size_t most_bytes = std::size_t{64} << 20;
constexpr int most_levels = 64;
constexpr const char* extension_key = "rowpool";

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw error(errc::bad_file, concat(parts...));
}

/// A value, and the keys that lead to it. Reading throws `error`.
struct node {
  const json& value;
  std::string path;

  void expect(bool met, std::string_view what) const {
    if (!met) {
      const std::string shown = value.is_array()    ? concat("a list of ", value.size())
                                : value.is_object() ? "an object"
                                                    : value.dump(-1, ' ', true).substr(0, 40);
      refuse(path.empty() ? "it" : path, " is ", shown, "; expected ", what);
    }
  }

  [[nodiscard]] std::string path_of(std::string_view key) const {
    return concat(path, path.empty() ? "" : ".", key);
  }

  void read(bool& to) const {
    expect(value.is_boolean(), "true or false");
    to = value.get<bool>();
  }

  void read(double& to) const {
    expect(value.is_number(), "a number");
    to = value.get<double>();
  }

  void read(std::int64_t& to) const {
    const double number = value.is_number() ? value.get<double>() : 0.5;
    expect(number == std::trunc(number), "a whole number");
    expect(std::abs(number) < 0x1p63, "a number below 2^63");
    to = value.get<std::int64_t>();
  }

  void read(std::string& to) const {
    expect(value.is_string(), "text");
    to = value.get<std::string>();
  }

  void read(spread& to) const {
    expect(value == "normal" || value == "uniform", R"("normal", "uniform" or null)");
    to = value == "normal" ? spread::normal : spread::uniform;
  }

  void read(std::optional<integer_type>& to) const {
    if (!value.is_null() && value != "None") {
      expect(value == "torch.int32" || value == "torch.int64", R"("torch.int32" or "torch.int64")");
      to = value == "torch.int32" ? integer_type::int32 : integer_type::int64;
    }
  }

  void read(table_shape& to) const {
    expect(value.is_array() && value.size() == 2, "[rows, width]");
    node{value[0], path + "[0]"}.read(to.rows);
    node{value[1], path + "[1]"}.read(to.width);
  }

  template <class T>
  void read(std::optional<T>& to) const {
    if (!value.is_null()) {
      read(to.emplace());
    }
  }

  template <class T>
  void read(std::vector<T>& to) const {
    expect(value.is_array(), "a list");
    for (const json& each : value) {
      node{each, concat(path, "[", to.size(), "]")}.read(to.emplace_back());
    }
  }

  template <class Config>
  void read(Config& to) const {
    expect(value.is_object(), "an object");
    std::set<std::string_view> known;
    for_each_key(to, [&](const char* key, auto& member, need needed) {
      known.insert(key);
      const auto found = value.find(key);
      if (found == value.end() && needed == need::required) {
        refuse(path_of(key), " is missing");
      }
      if (found != value.end() && (needed == need::required || !found->is_null())) {
        const node child{*found, path_of(key)};
        child.read(member);
        // It would pass for a list that was not given.
        child.expect(needed == need::required || *found != json::array(), "entries, or null");
      }
    });
    for (const auto& each : value.items()) {
      if (!is<Config, data_config> && !known.contains(each.key())) {
        refuse(path_of(each.key().substr(0, 40)), " is not a known key");
      }
    }
  }
};

struct writer {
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

json parse_text(std::string_view text) {
  if (text.size() > most_bytes) {
    refuse("it has more than ", most_bytes >> 20, " MiB, which no config needs");
  }
  std::string last_key;
  const auto watch = [&](int depth, json::parse_event_t event, const json& parsed) {
    if (depth > most_levels) {
      refuse("it is nested more than ", most_levels, " levels deep");
    }
    if (event == json::parse_event_t::key) {
      last_key = concat(" after the key ", parsed.dump(-1, ' ', true).substr(0, 40));
    }
    return true;
  };
  try {
    return json::parse(text, watch);
  } catch (const json::exception& failure) {
    const std::string_view said = failure.what();
    refuse("it is not JSON", last_key, ":", said.substr(said.find(']') + 1, 200));
  }
}

status finish(const json& top, data_config& config) {
  if (const auto found = top.find(extension_key); found != top.end()) {
    if (found->contains("version") && found->at("version") != extension::current_version) {
      node{found->at("version"), "rowpool.version"}.expect(false, "1, which this Rowpool reads");
    }
    extension own;
    node{*found, extension_key}.read(own);
    config.bags.feature_sigmas = std::move(own.feature_sigmas);
  }
  return check(config, rules::file);
}

status finish(const json& /*top*/, const benchmark_config& config) { return check(config); }

template <class Config>
result<Config> parse(std::string_view text) {
  try {
    const json top = parse_text(text);
    Config config;
    node{top, ""}.read(config);
    finish(top, config).throw_if_error();
    return config;
  } catch (const error& failure) {
    return status(errc::bad_file, failure.what());
  }
}

/// Reads rather than maps, so that a pipe will do.
template <class Config>
result<Config> load(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> piece{}; file && text.size() <= most_bytes;) {
    file.read(piece.data(), piece.size());
    text.append(piece.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (!file && !file.eof()) {
    return rowpool::detail::fail(errc::io_error, path.string(),
                                 ": cannot read it: ", std::generic_category().message(errno));
  }
  result<Config> config = parse<Config>(text);
  ROWPOOL_TRY(about(config.status(), path.string()));
  return config;
}

std::string text_of(const json& top) {
  return top.dump(1, ' ', false, json::error_handler_t::replace) + '\n';
}

status save(const std::filesystem::path& path, const result<std::string>& text) {
  ROWPOOL_TRY(about(text.status(), path.string()));
  return io::detail::replace_file(path, [&](std::FILE* stream) {
    return std::fwrite(text->data(), 1, text->size(), stream) == text->size();
  });
}

}  // namespace
}  // namespace detail

result<data_config> parse_data_config(std::string_view json) {
  return detail::parse<data_config>(json);
}

result<data_config> load_data_config(const std::filesystem::path& path) {
  return detail::load<data_config>(path);
}

result<benchmark_config> parse_benchmark_config(std::string_view json) {
  return detail::parse<benchmark_config>(json);
}

result<benchmark_config> load_benchmark_config(const std::filesystem::path& path) {
  return detail::load<benchmark_config>(path);
}

result<std::string> to_json(const data_config& config) {
  ROWPOOL_TRY(detail::check(config, detail::rules::file));
  detail::json top = detail::writer::write(config);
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
