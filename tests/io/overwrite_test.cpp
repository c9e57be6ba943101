// Files that are written into, as `cp` does, while or after they are read.

#include <algorithm>
#include <array>
#include <functional>
#include <thread>

#include <rowpool/io.hpp>
#include <rowpool/io/model.hpp>

#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

const cpu::executor on_host;

/// The bytes of a model with one value in all of its two tables.
std::string model_of(const scratch& folder, float value, std::int64_t rows) {
  const floats values(static_cast<std::size_t>(rows * 16), value);
  const table_view all = view(values.data(), rows, 16);
  require_ok(
      io::save_model(folder / "source", std::vector<io::named_table>{{"a", all}, {"b", all}}, {}));
  return read_file(folder / "source");
}

TEST_CASE("what has been opened keeps its rows when the file is overwritten") {
  const scratch folder;
  const std::string path = folder.write("m", model_of(folder, 1, 1000));
  const io::model model =
      io::open_model(on_host, path, {.prefault = GENERATE(false, true)}).value();
  const auto file = io::safetensors_file::open(path).value();
  const table loaded = io::load_table(path, "b").value();
  for (const std::string& bytes : {model_of(folder, 2, 1000), std::string()}) {
    std::ignore = folder.write("m", bytes);
    for (const table_view& rows :
         {model.tables()[1].table, io::view_table(file, "b").value(), loaded.view()}) {
      CHECK((decoded(rows) == floats(16'000, 1)));
    }
  }
}

TEST_CASE("a model that is overwritten while it is opened is whole, or refused") {
  const scratch folder;
  const std::int64_t rows = GENERATE(10, 20'000);
  const std::array versions{model_of(folder, 1, rows), model_of(folder, 2, rows)};
  const std::string path = folder.write("m", versions[0]);
  const std::jthread copier([&](const std::stop_token& stop) {
    for (std::size_t round = 1; !stop.stop_requested(); ++round) {
      std::ignore = folder.write("m", versions.at(round % 2));
      std::this_thread::sleep_for(std::chrono::microseconds(round % 16 * 500));
    }
  });
  for (int round = 0; round < 60; ++round) {
    const result<io::model> model = io::open_model(on_host, path);
    if (!model) {
      check_error(model.status(), errc::bad_file, {path});
      continue;
    }
    const floats first = decoded(model->tables()[0].table);
    CHECK((first == floats(first.size(), first[0] == 1 ? 1 : 2)));
    CHECK((decoded(model->tables()[1].table) == first));
  }
}

/// Opening a model allocates after the header is read, and before the rows are.
class meddling_device final : public detail::device_for<cpu::executor> {
 public:
  explicit meddling_device(std::function<void()> meddle) : meddle_(std::move(meddle)) {}

  [[nodiscard]] result<detail::shared_bytes> allocate(std::size_t bytes,
                                                      detail::allocation use) const override {
    meddle_();
    return device_for::allocate(bytes, use);
  }

 private:
  std::function<void()> meddle_;
};

TEST_CASE("a file that is written to between two reads is refused, but not one that is replaced") {
  const scratch folder;
  const std::array versions{model_of(folder, 1, 10), model_of(folder, 2, 10)};
  const auto open_after = [&](const std::function<void()>& meddle) {
    const std::string path = folder.write("m", versions[0]);
    return io::open_model(meddling_device(meddle), path);
  };
  for (const std::string& bytes : {versions[1], std::string()}) {
    check_error(open_after([&] { std::ignore = folder.write("m", bytes); }).status(),
                errc::bad_file, {folder / "m", "written to while"});
  }
  const io::model kept =
      open_after([&] { std::filesystem::rename(folder / "source", folder / "m"); }).value();
  CHECK(decoded(kept.tables()[1].table) == floats(160, 1));
}

}  // namespace
}  // namespace rowpool::test
