// Any text, as a log, after two bytes that choose how it is read.

#include <algorithm>
#include <array>

#include "src/logs/log_reader.hpp"
#include "tests/fuzz/fuzz.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace rowpool;
  if (size < 2) {
    return 0;
  }
  constexpr std::array columns{"", "2-", "1,3", "2", "item", "1-2,2", "3-1", "i,u"};
  const auto bit = [&](int number) { return (data[0] >> number & 1) != 0; };
  const bench::log_options options{.columns = columns[data[1] % columns.size()],
                                   .header = static_cast<bench::header_mode>((data[0] & 3) % 3),
                                   .separator = bit(7) ? "," : "",
                                   .line_bags = bit(2),
                                   .group_by = bit(3) ? "1" : "",
                                   .weights = bit(6) ? "3" : "",
                                   .tokens_are_rows = bit(4),
                                   .list_marks = std::vector<std::string>(data[1] >> 6 & 1, " "),
                                   .id_form = static_cast<bench::id_form>((data[1] >> 3 & 7) % 6),
                                   .skipped_lines = data[1] >= 128 ? "2" : "",
                                   .kept_lines = bit(5) ? "1-" : ""};
  try {
    const bench::parsed_log read = bench::parse_log(fuzz::text_of(data + 2, size - 2), options);
    const bags all = read.request.view();
    const std::int64_t count = all.offsets.size() - 1;
    fuzz::require(count % std::ssize(read.rows) == 0 && all.offsets[0] == 0 &&
                      all.offsets[count] == all.indices.size() &&
                      (all.weights.empty() || std::ssize(all.weights) == all.indices.size()),
                  "the arrays do not fit each other");
    for (std::int64_t bag = 0; bag < count; ++bag) {
      const std::int64_t rows = read.rows.data()[bag / (count / std::ssize(read.rows))];
      fuzz::require(all.offsets[bag] <= all.offsets[bag + 1], "offsets fall");
      for (std::int64_t i = all.offsets[bag]; i < all.offsets[bag + 1]; ++i) {
        fuzz::require(options.tokens_are_rows || all.indices[i] < rows, "an id has no row");
      }
    }
  } catch (const error& refusal) {
    fuzz::accepted({refusal.code(), refusal.what()});
  }
  return 0;
}
