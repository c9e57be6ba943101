// Reads configs from JSON.

#include <cctype>
#include <cmath>
#include <fstream>
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "src/support/catching.hpp"
#include "src/support/files.hpp"
#include "src/support/json_tree.hpp"
#include "src/workload/config_checks.hpp"
#include "src/workload/config_keys.hpp"

namespace rowpool::workload {
namespace detail {
namespace {

using nlohmann::json;

/// A reporter writes about 700 bytes a feature, four levels deep.
constexpr std::size_t most_bytes = std::size_t{64} << 20;
constexpr std::size_t most_levels = 64;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw error(errc::bad_file, concat(parts...));
}

/// Short, and with its control characters escaped.
std::string shown(const json& value) { return value.dump(-1, ' ', true).substr(0, 40); }

/// A key as people may retype it: in any case, and with or without marks between its words.
std::string letters_of(std::string_view key) {
  std::string letters;
  for (const char each : key) {
    if (const auto c = static_cast<unsigned char>(each); std::isalnum(c) != 0) {
      letters += static_cast<char>(std::tolower(c));
    }
  }
  return letters;
}

/// An unknown key at the top is ignored, as in FBGEMM, unless it is a known one astray.
void check_top_key(const std::string& key) {
  static const std::map<std::string, std::string> paths = [] {
    std::map<std::string, std::string> all{{extension_key, extension_key}};
    const auto add = [&](const auto& part, std::string_view prefix) {
      for_each_key(part, [&](const char* own, const auto& /*member*/, need /*needed*/) {
        all.emplace(letters_of(own), concat(prefix, own));
      });
    };
    add(data_config{}, "");
    add(batch_shape{}, "batch_params.");
    add(id_distribution{}, "indices_params.");
    add(bag_shape{}, "pooling_params.");
    all.emplace("sigmals", "rowpool.sigma_Ls");
    return all;
  }();
  if (const auto meant = paths.find(letters_of(key));
      meant != paths.end() && meant->second != key) {
    refuse("the key ", shown(key), " would be ignored; expected ", meant->second);
  }
}

/// A value, and the keys that lead to it. Reading throws `error`.
struct node {
  const json& value;
  std::string path;

  void expect(bool met, std::string_view what) const {
    if (!met) {
      const std::string found = value.is_array()    ? concat("a list of ", value.size())
                                : value.is_object() ? "an object"
                                                    : shown(value);
      refuse(path.empty() ? "it" : path, " is ", found, "; expected ", what);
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
      if (is<Config, data_config>) {
        check_top_key(each.key());
      } else if (!known.contains(each.key())) {
        std::string key = shown(each.key());
        std::erase(key, '"');
        refuse(path_of(key), " is not a known key");
      }
    }
  }
};

/// Reads the text without keeping it, and refuses what parsing would hide or choke on.
class syntax_check final : public json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(std::size_t size) override { return start_object(size); }
  bool end_array() override { return end_object(); }

  bool start_object(std::size_t /*size*/) override {
    if (keys_.size() == most_levels) {
      refuse("it is nested more than ", most_levels, " levels deep");
    }
    keys_.emplace_back();
    return true;
  }

  bool end_object() override {
    keys_.pop_back();
    return true;
  }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) {
      refuse("the key ", shown(name), " is given twice");
    }
    last_key_ = name;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const json::exception& failure) override {
    const std::string_view said = failure.what();
    refuse("it is not JSON", last_key_.empty() ? "" : " after the key " + shown(last_key_), ":",
           said.substr(said.find(']') + 1, 200));
  }

 private:
  std::vector<std::set<std::string>> keys_;  ///< Of each level that is open.
  std::string last_key_;
};

void parse_text(std::string_view text, json_tree& parsed) {
  if (text.size() > most_bytes) {
    refuse("it has more than ", most_bytes >> 20, " MiB, which no config needs");
  }
  // The parser would take one for the end of the text.
  if (text.find('\0') != std::string_view::npos) {
    refuse("it holds a zero byte, as UTF-16 does; save it as UTF-8");
  }
  syntax_check check;
  json::sax_parse(text, &check);
  if (!parsed.parse(text)) {
    refuse("it is not JSON");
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
    json_tree parsed;
    parse_text(text, parsed);
    const json& top = parsed.root();
    Config config;
    node{top, ""}.read(config);
    finish(top, config).throw_if_error();
    return config;
  } catch (const error& failure) {
    return status(errc::bad_file, failure.what());
  } catch (const std::bad_alloc&) {
    return status(errc::out_of_memory, "there is too little memory to read it");
  }
}

/// Reads rather than maps, so that a pipe will do.
template <class Config>
result<Config> read_config(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> piece{}; file && text.size() <= most_bytes;) {
    file.read(piece.data(), piece.size());
    text.append(piece.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (!file && !file.eof()) {
    return cannot("read", path);
  }
  result<Config> config = parse<Config>(text);
  ROWPOOL_TRY(about(config.status(), path.string()));
  return config;
}

template <class Config>
result<Config> load(const std::filesystem::path& path) {
  return catch_out_of_memory(path.native(), [&] { return read_config<Config>(path); });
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

}  // namespace rowpool::workload
