#include "benchmarks/cli/log_reader.hpp"

#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

using bench::header_mode;
using bench::log_options;

/// Such as "0 1|2||", with a bar after each bag.
std::string bags_of(const std::string& text, const log_options& options = {}) {
  const bench::parsed_log log = bench::parse_log(text, options);
  const bags all = log.request.view();
  std::string shown;
  for (std::int64_t bag = 0; bag + 1 < all.offsets.size(); ++bag) {
    for (std::int64_t i = all.offsets[bag]; i < all.offsets[bag + 1]; ++i) {
      shown += (i > all.offsets[bag] ? " " : "") + std::to_string(all.indices[i]);
    }
    shown += "|";
  }
  return shown;
}

void check_refused(const std::string& text, const log_options& options,
                   std::initializer_list<std::string_view> words) {
  CAPTURE(text);
  try {
    const std::string read = bags_of(text, options);
    FAIL_CHECK("read as " << read);
  } catch (const error& refusal) {
    check_mentions(refusal.what(), words);
  }
}

TEST_CASE("a log reads the same however it was saved") {
  const std::string text = GENERATE(
      as<std::string>(), "1,a7,x1\n0,,y2\n1,b8,x1\n0,a7,\n", "1,a7,x1\n0,,y2\n1,b8,x1\n0,a7,",
      "1,a7,x1\r\n0,,y2\r\n1,b8,x1\r\n0,a7,\r\n\x1A", "1,a7,x1\r0,,y2\r1,b8,x1\r0,a7,\r",
      "\xEF\xBB\xBF"
      "1,a7,x1\n0,,y2\n\xEF\xBB\xBF"
      "1,b8,x1\n0,a7,\n",
      "\n1,a7,x1\n\n  \n0,,y2\r\n\r\n1,b8,x1\n0,a7,\n\n",
      "1\ta7\tx1\n0\t\ty2\n1\tb8\tx1\n0\ta7\t\n", "1,5;a7;x1\n0,5;;y2\n1,5;b8;x1\n0,5;a7;\n",
      "1|a7|x1\n0||y2\n1|b8|x1\n0|a7|\n", "1  a7 x1 \n0 \"\" y2\n 1 b8 x1\n0 a7 \"\"\n",
      "sep=:\n1:a7:x1\n0::y2\n1:b8:x1\n0:a7:\n", "1, a7 , x1\n0, , y2\n1,b8\xC2\xA0,x1,,\n0, a7,\n",
      "\"1\",\"a,7\",\"x\"\"1\"\n0,\"\",\"y\n2\"\n1, \"b;8\" ,\"x\"\"1\"\n0,\"a,7\",\n",
      "label,user,item\n1,a7,x1\n0,,y2\n1,b8,x1\n0,a7,\n",
      "\xEF\xBB\xBF\"click, or "
      "not\"\t\"C1\"\t\"C2\"\r\n1\ta7\tx1\r\n0\t\ty2\r\n1\tb8\tx1\r\n0\ta7\t\r\n",
      "label,user,item\n1,a7,x1\n0,,y2\nlabel,user,item\n1,b8,x1\n0,a7,\n");
  CAPTURE(text);
  CHECK(bags_of(text, {.columns = "2-3"}) == "0||1|0|0|1|0||");
}

TEST_CASE("columns are chosen by number, range or name") {
  const std::string text = "id,Kind,tag\n7,a1,p\n8,a1,q\n";
  CHECK(bags_of(text) == "0|1|0|0|0|1|");
  CHECK(bags_of(text, {.columns = "2-"}) == "0|0|0|1|");
  CHECK(bags_of(text, {.columns = "tag, kind,1"}) == "0|1|0|0|0|1|");
  CHECK(bench::parse_log(text, {}).rows == longs{2, 1, 2});
  check_refused(text, {.columns = "4"}, {"line 1", "no column 4", "3 fields"});
  check_refused(text, {.columns = "0"}, {"count from 1"});
  check_refused(text, {.columns = "3-2"}, {"backwards"});
  check_refused(text, {.columns = "user"}, {"line 1", "'user'", "'id', 'Kind', 'tag'"});
  check_refused(text, {.columns = "id", .header = header_mode::no}, {"needs a header"});
  check_refused(text, {.weights = "1-2"}, {"--weights", "one column"});
  check_refused("a,a\n1,2\n", {.columns = "a"}, {"several columns"});
}

TEST_CASE("a header is recognized, or else asked about") {
  CHECK(bags_of("C1,C2\n68fd1e64,80e26c9b\n05db9164,f0cf0024\n") == "0|1|0|1|");
  CHECK(bags_of("deadbeef,1\n12345678,2\n") == "0|1|0|1|");
  CHECK(bags_of("user,item\nu1,i1\nu2,i1\n") == "0|1|0|0|");
  CHECK(bags_of("red,apple\nred,kiwi\n") == "0|0|0|1|");
  CHECK(bags_of("C1,C2\nu1,i1\nu2,i1\n") == "0|1|0|0|");
  CHECK(bags_of("u1,u2\nu3,u2\n") == "0|1|0|0|");
  check_refused("0,1,2,3,4,5,6,7\n5,5,5,5,5,5,5,5\n", {}, {"line 1", "--header"});
  CHECK(bags_of("a1,b2\n") == "0|0|");
  const std::string words = "colour,fruit\nred,apple\ngreen,kiwi\n";
  check_refused(words, {}, {"line 1", "--header"});
  check_refused("user,2024\n1,5\n2,6\n", {}, {"line 1", "--header"});
  CHECK(bags_of(words, {.header = header_mode::yes}) == "0|1|0|1|");
  CHECK(bags_of(words, {.header = header_mode::no}) == "0|1|2|0|1|2|");
}

TEST_CASE("a line's fields make one bag") {
  const log_options options{.columns = "2-", .line_bags = true};
  const std::string text =
      GENERATE(as<std::string>(), "1 50 60 70\n2\n3 60\n", "1,50,60,70\n2,,,\n3,60,,\n",
               "user items\n1 50 60 70\n2\n3 60\n", "1\t50\t60\t70\r\n2\r\n3\t60\r\n");
  CHECK(bags_of(text, options) == "0 1 2||1|");
  check_refused("1\t50 60\n2\t70 80\n", options, {"line 1", "the list '50 60'", "tabs"});
  check_refused("1:50:60\n2:70\n", options, {"line 1", "'2-'", "--separator"});
  CHECK(bags_of("1\n2\n3,4\n5\n6\n", {.line_bags = true}) == "0|1|2 3|4|5|");
}

TEST_CASE("a group's lines make one bag, with their weights") {
  const std::string text =
      GENERATE(as<std::string>(), "user,item,rating\n9,50,0.5\n7,60,2\n9,60,4.5e0\n",
               "user;item;rating\n9;50;0,5\n;;\n7;60;+2\n9;60;4,50\n");
  const log_options options{.group_by = "user", .weights = "3"};
  CHECK(bags_of(text, options) == "0 1|1|");
  CHECK(bench::parse_log(text, options).request.weights == floats{0.5, 4.5, 2});
}

TEST_CASE("a line of bare separators is a sample, and the reader says so") {
  const std::string text = "user,item\n1,2\n,\n3,4\n";
  CHECK(bags_of(text) == "0||1|0||1|");
  CHECK(bench::parse_log(text, {}).reading ==
        "3 lines split at ',', and a header; 1 with only separators, read as empty bags");
}

TEST_CASE("a log of one tab is a sample with two empty bags") {
  CHECK(bags_of("\t", {.header = header_mode::no}) == "||");
}

TEST_CASE("with tables, tokens are rows") {
  const log_options options{.tokens_are_rows = true};
  CHECK(bags_of("4,-1\n4294967297,\n", options) == "4|4294967297|-1||");
  check_refused("4,1\n\n2,1.5\n", options, {"line 3", "column 2", "'1.5'", "row number"});
  check_refused("4\n99999999999999999999\n", options, {"line 2"});
}

TEST_CASE("what cannot be read is refused with its line and its cause") {
  check_refused("", {}, {"no samples"});
  check_refused("user,item\n", {.header = header_mode::yes}, {"header but no samples"});
  check_refused("1,2\n\n3\n4,5\n", {}, {"line 3", "1 fields", "line 1 has 2"});
  check_refused("1,2\r\n3,4,5\r\n6,7\r\n", {}, {"line 2", "3 fields"});
  check_refused("1,2\n3,\"4\n5,6\n", {}, {"line 2", "never closed"});
  check_refused("1,2\n\"3\"x,4\n", {}, {"line 2", "closing quote"});
  check_refused("1,2\n3,\n", {.weights = "2"}, {"line 2", "weight"});
  check_refused("1;2\n3;1,000\n", {.weights = "2"}, {"line 2", "'1,000'"});
  check_refused("1,2\n3,1e99\n", {.weights = "2"}, {"line 2", "'1e99'"});
  check_refused("1,2\n,3\n", {.group_by = "1"}, {"line 2", "group"});
  check_refused(
      "\xFF\xFE"
      "1",
      {}, {"line 1", "UTF-16"});
  check_refused("1\n2\n" + std::string((16 << 20) + 1, '3'), {}, {"line 3", "longer than 16 MiB"});
  check_refused(std::string("1\n2\0", 4), {}, {"line 2", "zero byte"});
}

}  // namespace
}  // namespace rowpool::test
