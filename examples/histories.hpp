#pragma once

// The items that each user has reviewed, for next_item.cpp.

#include <cstdint>
#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <regex>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

struct histories {
  std::vector<std::int64_t> items;
  std::vector<std::int64_t> offsets{0};

  [[nodiscard]] std::int64_t users() const { return std::ssize(offsets) - 1; }

  [[nodiscard]] std::span<const std::int64_t> of(std::int64_t user) const {
    return {items.data() + offsets.data()[user], items.data() + offsets.data()[user + 1]};
  }

  void add(std::span<const std::int64_t> own) {
    items.insert(items.end(), own.begin(), own.end());
    offsets.push_back(std::ssize(items));
  }

  /// Numbers the items from 0, and leaves out users with fewer than two.
  static histories read(const std::string& path) {
    std::ifstream file(path);
    histories all;
    std::map<std::int64_t, std::int64_t> numbers;
    std::int64_t count = 0;
    const std::string text(std::istreambuf_iterator<char>(file), {});
    std::istringstream lines(std::regex_replace(text, std::regex("\r\n?"), "\n"));
    for (std::string line; std::getline(lines, line);) {
      ++count;
      std::istringstream fields(line);
      std::string user;
      std::vector<std::int64_t> own;
      std::int64_t item = 0;
      for (fields >> user; fields >> item;) {
        own.push_back(numbers.try_emplace(item, std::ssize(numbers)).first->second);
      }
      if (!fields.eof()) {
        throw std::runtime_error(path + ", line " + std::to_string(count) +
                                 ": an item is not a number");
      }
      if (own.size() >= 2) {
        all.add(own);
      }
    }
    if (all.users() == 0) {
      throw std::runtime_error(
          path + (file.is_open() ? " has no line of a user and two items, with spaces between"
                                 : " cannot be opened"));
    }
    return all;
  }

  /// Each item is followed by one of the next few.
  static histories generate(std::mt19937& random) {
    constexpr std::uint32_t catalogue = 500;
    histories all;
    while (all.users() < 1000) {
      std::vector<std::int64_t> own{static_cast<std::int64_t>(random() % catalogue)};
      for (auto more = 3 + random() % 10; more > 0; --more) {
        own.push_back((own.back() + 1 + static_cast<std::int64_t>(random() % 8)) % catalogue);
      }
      all.add(own);
    }
    return all;
  }
};
