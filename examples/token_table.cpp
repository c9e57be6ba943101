// Mean-pools token ids from the token table of a model as it is published, and shows the error and
// the speed of each row format.
//
//     token_table MODEL [TENSOR [OTHER_MODEL]...]
//
// A model is a safetensors or GGUF file, or an index.json. By default it takes the table with the
// most rows, which in language models is the token table. Other models have the same table in other
// formats.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include <rowpool/io.hpp>
#include <rowpool/rowpool.hpp>

namespace rp = rowpool;

namespace {

constexpr std::int64_t sentences = 1024;
constexpr int rounds = 15;

std::string longest_table(const rp::io::tensor_file& file) {
  std::string longest;
  std::int64_t most = 0;
  for (const std::string& name : rp::io::table_names(file)) {
    std::int64_t rows = 0;
    if (const auto parts = rp::io::view_table_parts(file, name)) {
      std::ranges::for_each(*parts, [&](const rp::table_view& part) { rows += part.rows; });
    }
    longest = rows > most ? name : longest;
    most = std::max(most, rows);
  }
  if (most == 0) {
    throw std::runtime_error(file.path().string() + " has no table that Rowpool can read");
  }
  return longest;
}

/// Stands in for a tokenizer: sentences of 4 to 40 tokens, whose frequencies follow Zipf's law.
struct text {
  text(std::int64_t vocabulary, std::mt19937& random) {
    for (std::int64_t s = 0; s < sentences; ++s) {
      for (auto length = 4 + random() % 37; length > 0; --length) {
        const double rank = std::pow(vocabulary, static_cast<double>(random()) * 0x1p-32);
        tokens.push_back(static_cast<std::int64_t>(rank) * 1'000'003 % vocabulary);
      }
      offsets.push_back(std::ssize(tokens));
    }
  }

  std::vector<std::int64_t> tokens;
  std::vector<std::int64_t> offsets{0};
};

struct pooled {
  std::vector<float> values;  // Of the last text.
  double ns_a_token;
};

pooled pool(const rp::table_view& table, const std::vector<text>& texts) {
  const rp::cpu::executor exec;
  const rp::plan plan = rp::make_plan(exec, {table}, {{.pooling = rp::pooling::mean}}).value();
  std::vector<float> values(static_cast<std::size_t>(sentences * table.width));
  std::vector<double> times;
  for (const text& each : texts) {
    const auto start = std::chrono::steady_clock::now();
    rp::pooled_lookup(exec, plan, rp::bags{each.tokens, each.offsets},
                      rp::view(values.data(), sentences, table.width))
        .throw_if_error();
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    times.push_back(taken.count() / static_cast<double>(each.tokens.size()));
  }
  std::ranges::sort(times);
  return {std::move(values), times[times.size() / 2]};
}

void report(const std::string& label, const rp::table_view& table, const pooled& found,
            const pooled& exact) {
  double error = 0;
  double size = 0;
  double least_cosine = 1;
  for (std::int64_t s = 0; s < sentences; ++s) {
    double product = 0;
    double own = 0;
    double original = 0;
    for (std::int64_t i = s * table.width; i < (s + 1) * table.width; ++i) {
      const double a = found.values.data()[i];
      const double b = exact.values.data()[i];
      product += a * b;
      own += a * a;
      original += b * b;
      error += (a - b) * (a - b);
    }
    size += original;
    least_cosine = std::min(least_cosine, product / std::sqrt(own * original));
  }
  std::printf(
      "%-18s %8.1f %13.3f%% %13.5f %11.1f\n", label.c_str(),
      static_cast<double>(rp::table_bytes(table.rows, table.width, table.layout).value()) / 1e6,
      100 * std::sqrt(error / size), least_cosine, found.ns_a_token);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) {
    throw std::runtime_error("expected MODEL [TENSOR [OTHER_MODEL]...]");
  }
  const std::string name =
      argc > 2 ? argv[2] : longest_table(rp::io::tensor_file::map(argv[1]).value());
  const rp::table loaded = rp::io::load_table(argv[1], name).value();
  const rp::table_view original = loaded.view();
  if (original.ids() == 0) {
    throw std::runtime_error(name + " has no rows");
  }
  // NOLINTNEXTLINE(cert-msc*,bugprone-random-generator-seed): the same text on every run.
  std::mt19937 random(1);
  std::vector<text> texts;
  std::generate_n(std::back_inserter(texts), rounds, [&] { return text(original.rows, random); });

  std::printf("%s: %lld tokens x %lld\n%-18s %8s %14s %13s %11s\n", name.c_str(),
              static_cast<long long>(original.rows), static_cast<long long>(original.width),
              "format", "MB", "error", "least cosine", "ns a token");
  const pooled exact = pool(original, texts);
  const auto try_out = [&](const std::string& remark, const rp::table& encoded) {
    const rp::table_view rows = encoded.view();
    if (rows.ids() != original.ids() || rows.width != original.width) {
      throw std::runtime_error("another model's table has another shape");
    }
    report(std::string(to_string(rows.layout.format)) + remark, rows, pool(rows, texts), exact);
  };
  try_out(", as it is", loaded);
  using enum rp::row_format;
  for (const rp::row_format format : {fp32, fp16, bf16, fp8, fp8_e4m3, int8, int4, int2, q8_0, q4_0,
                                      iq4_nl, mxfp4, nvfp4, mxfp8}) {
    if (original.width % rp::block_width(format) == 0) {
      try_out("", rp::quantize(original, format, {}, {.saturate = true}).value());
    }
  }
  for (const rp::row_format format : {int4, int2}) {
    try_out(", searched", rp::quantize(original, format, {}, {.search = true}).value());
  }
  for (int other = 3; other < argc; ++other) {
    try_out("", rp::io::load_table(argv[other],
                                   longest_table(rp::io::tensor_file::map(argv[other]).value()))
                    .value());
  }
} catch (const std::exception& failure) {
  static_cast<void>(std::fprintf(stderr, "token_table: %s\n", failure.what()));
  return 2;
}
