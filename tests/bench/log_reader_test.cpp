#include "src/logs/log_reader.hpp"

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
  check_refused("u1,NULL\nu2,5\nu3,6\n", {}, {"line 1", "--header"});
  check_refused("68fd1e64,NULL\n05db9164,5\n", {}, {"line 1", "--header"});
  CHECK(bags_of("u1,[]\nu2,[5]\n") == "0|1||0|");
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

TEST_CASE("a spreadsheet's empty rows below a log and empty columns beside it are nothing") {
  CHECK(bags_of("user,item,\n1,2,\n3,4,\n,,\n,,\n") == "0|1|0|1|");
  CHECK(bags_of("1,2,,\n3,4,,\n") == "0|1|0|1|");
  CHECK(bags_of("user,item,tag\n1,2,\n3,4,\n") == "0|1|0|1|||");
  CHECK(bags_of("1,2,\n3,4,\n", {.columns = "2-"}) == "0|1|||");
  CHECK(bags_of("1,2\n3,4\n,\n", {.kept_lines = "3"}) == "0|1||0|1||");
}

TEST_CASE("a separator may have several characters") {
  CHECK(bags_of("1::501::5::970000001\n1::502::3::970000002\n") == "0|0|0|1|0|1|0|1|");
  CHECK(bags_of("1::Heat: Part 2, A (1995)::Drama|War\n2::\"Q\" (1998)::War\n", {.columns = "3"}) ==
        "0 1|1|");
  CHECK(bags_of("1,std::map\n2,std::set\n") == "0|1|0|1|");
  for (const std::string mark : {"<SEP>", "^", "@@", "~", "#"}) {
    const std::string text = detail::concat("1", mark, "501\n1", mark, "502\n");
    check_refused(text, {}, {"line 1", "--separator"});
    CHECK(bags_of(text, {.separator = mark}) == "0|0|0|1|");
  }
  check_refused("1 10,11\n2 12,13\n", {}, {"line 1", "'1 10'", "--separator"});
}

TEST_CASE("a list in a field is a bag, where its form is certain") {
  for (const auto& [three, one, none] : std::initializer_list<std::array<std::string, 3>>{
           {"N1 N2 N3", "N2", ""},
           {"10 11 12", "11", ""},
           {"10,11,12", "11", ""},
           {"10;11;12;", "11;", ""},
           {"68fd1e64 deadbeef 12345678", "deadbeef", ""},
           {"Drama|Film Noir|War", "Film Noir", ""},
           {"[10, 11, 12]", "[11]", "[]"},
           {"[10 11\n 12]", "[11]", "[]"},
           {"{10,11,12}", "{11}", "{}"},
           {"(10, 11, 12)", "(11,)", "()"},
           {"[Drama, Film Noir, War]", "[Film Noir]", "[]"},
           {R"(['Drama', 'Noir, 2', ""Kid's""])", "['Noir, 2']", "[]"}}) {
    for (const char* gap : {",\"", "\t\""}) {
      const std::string text =
          detail::concat("7", gap, three, "\"\n8", gap, none, "\"\n9", gap, one, "\"\n");
      CAPTURE(text);
      CHECK(bags_of(text, {.columns = "2"}) == "0 1 2||1|");
      CHECK(bags_of(text, {.columns = "1"}) == "0|1|2|");
    }
  }
  const std::string weighted = "user,items,w\n7,4 2,0.5\n8,3,2\n";
  const log_options options{.columns = "items", .weights = "w", .tokens_are_rows = true};
  CHECK(bags_of(weighted, options) == "4 2|3|");
  CHECK(bench::parse_log(weighted, options).request.weights == floats{0.5, 0.5, 2});
  CHECK(
      bags_of("1\tToy Story (1995)\t2024-01-01 10:00:00\n2\t[REC] (2007)\t2024-01-01T10:00:00\n") ==
      "0|1|0|1|0|1|");
}

TEST_CASE("a field that could be a list or one id is asked about") {
  const std::string words = "7\tNew York\n8\tYork\n";
  check_refused(words, {}, {"line 1", "column 2", "--lists space", "--whole 2"});
  CHECK(bags_of(words, {.columns = "2", .list_marks = {" "}}) == "0 1|1|");
  CHECK(bags_of(words, {.columns = "2", .whole = "2"}) == "0|1|");
  CHECK(bags_of("7\tA|B\n8\tA\n", {.columns = "2", .whole = "2"}) == "0|1|");
  CHECK(bags_of("1\t50 60\n2\t60\n", {.columns = "2-", .line_bags = true, .list_marks = {" "}}) ==
        "0 1|1|");
  check_refused("7;1\n8;1,500\n", {}, {"line 2", "'1,500'", "--lists ','"});
  check_refused("7\tHeat (1995)\n8\t2001 2010\n", {}, {"line 2", "--whole 2"});
  for (const std::string field :
       {"[[1, 2], [3]]", "[1 2 ... 9]", "1 2|3 4", R"({"a": "b"})", "[1"}) {
    check_refused("7\t5\n8\t" + field + "\n", {}, {"line 2", "--whole 2"});
  }
}

TEST_CASE("ids that carry a field, a value or a label are read as --id-form says") {
  const auto read = [](const std::string& text, bench::id_form form, const std::string& expected,
                       const floats& weights) {
    log_options options{.columns = "2-", .line_bags = text.find('\t') == std::string::npos};
    check_refused(text, options, {"line 1", "column 2", "--id-form"});
    options.id_form = form;
    CHECK(bags_of(text, options) == expected);
    CHECK(bench::parse_log(text, options).request.weights == weights);
  };
  using enum bench::id_form;
  read("1 3:1 9:0.5\n0 9:-2\n", id_value, "0 1|1|", {1, 0.5, -2});
  read("1\ta=1|b=0.5\n0\tb\n", id_value, "0 1|1|", {1, 0.5, 1});
  read("1 5:7:1 2:7:2 5:8:3\n0 5:8:4\n", field_id_value, "0||0 1|1|", {2, 1, 3, 4});
  read("1 0:a7 1:a7\n0 1:b8\n", field_id, "0||0|1|", {});
  read("1\tN5-1 N6-0\n0\tN6-1\n", id_label, "0 1|1|", {});
  read("1\tN5-1 N6-0\n0\tN6-1\n", id, "0 1|2|", {});
  check_refused("1 3:1\n", {.line_bags = true, .id_form = field_id},
                {"line 1", "expected field:id"});
  check_refused("1,0:3:1\n", {.id_form = id_value}, {"line 1", "expected id:value"});
  check_refused("1,3:x\n", {.id_form = id_value}, {"line 1", "weight 'x'"});
  check_refused("3:1,2\n", {.weights = "2", .id_form = id_value}, {"both weights"});
}

TEST_CASE("a quote that starts a title is text, unless fields are between commas or the like") {
  const auto [second, third] = GENERATE(values<std::pair<std::string, std::string>>(
      {{R"("Weird Al" live)", "x"}, {R"("Open)", "x"}, {R"("Open)", R"(12")"}, {"\"A\"\"", "\""}}));
  for (const char* gap : {"\t", "::", "|"}) {
    const auto line = [&](const char* id, const std::string& title) {
      return detail::concat(id, gap, title, gap, id, "\n");
    };
    CHECK(bags_of(line("1", second) + line("2", third) + line("3", "y"), {.columns = "1,3"}) ==
          "0|1|2|0|1|2|");
  }
  CHECK(bags_of("\"Open\t1\n12\"\t2\n", {.columns = "2", .header = header_mode::no}) == "0|1|");
  CHECK(bags_of("1\ta\t3\n2\t\"Open\t12\"\n", {.columns = "1"}) == "0|1|");
  CHECK(bags_of("1\t\"a\tb\"\t5\n2\t\"c\nd\"\t6\n", {.columns = "3"}) == "0|1|");
  CHECK(bags_of("1\ta\t5\n2\t\"c\nd\te\"\t6\n", {.columns = "3"}) == "0|1|");
  const std::string both = "1\ta1\n2\t\"c2\n3\te3\"\n";
  CHECK(bags_of(both, {.columns = "1"}) == "0|1|2|");
  CHECK(bags_of(both, {.columns = "1", .quotes = true}) == "0|1|");
  check_refused("1,\"Open\n2,x\n", {.columns = "1"}, {"line 1", "--quotes no"});
  CHECK(bags_of("1,\"Open\n2,x\n", {.columns = "1", .quotes = false}) == "0|1|");
}

TEST_CASE("a title, units or totals are refused with the flag that skips them") {
  const std::string header = "user,item,rating\n";
  const std::string samples = "u1,50,1\nu2,60,2\nu1,60,4\n";
  const std::string named = "ann,50,1\nbob,60,2\nann,60,4\n";
  const std::vector<std::pair<std::string, std::string>> logs{
      {"Ratings,,\n,,\n" + header + samples, "1-2"},
      {"Ratings of 2024\n" + header + samples, "1"},
      {"2024-01-05,,\n" + header + samples, "1"},
      {"Ratings of 2024,,\n,,\n" + named, "1-2"},
      {"# \"Exported\n# Source: a; b\n" + header + samples, "1-2"},
      {",,\n" + header + samples, "1"},
      {"Who,What,\n" + header + named, "1"},
      {header + ",,stars\n" + samples, "2"},
      {header + "name,id,1-5\n" + named, "2"},
      {header + "u1,50,1\nu2,60,2\nSubtotal,,3\nu1,60,4\n", "4"},
      {header + samples + "Mittel,,2.3\n,,\n", "5"},
      {header + samples + "(3 rows)\n", "5"},
      {named + "Grand Total:,170,3\n", "4"},
      {named + "Summe,,7\n", "4"},
      {samples + ",,7\n", "4"}};
  for (const auto& [text, lines] : logs) {
    CAPTURE(text);
    check_refused(text, {.columns = "2"},
                  {"line " + lines.substr(0, 1), "--skip-lines " + lines + ","});
    CHECK(bags_of(text, {.columns = "2", .skipped_lines = lines}) == "0|1|1|");
  }
  CHECK(bags_of(samples + "guest,50,3\n", {.columns = "2", .kept_lines = "4"}) == "0|1|1|0|");
  CHECK(bags_of("user,item\nguest,50\nu1,60\nu2,60\n", {.columns = "2"}) == "0|1|1|");
  CHECK(bags_of("shell,1\ntotal,2\nesso,2\n", {.columns = "2"}) == "0|1|1|");
  check_refused(samples, {.skipped_lines = "last"}, {"'last' is no line"});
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
