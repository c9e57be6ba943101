// Files under the limits of a Linux process. CTest runs each tag alone, since either may be
// skipped.

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include <rowpool/io.hpp>
#include <rowpool/io/model.hpp>
#include <rowpool/workload.hpp>

#include "src/support/memory_limit.hpp"
#include "tests/storage/child.hpp"
#include "tests/support/limit.hpp"
#include "tests/support/mapping.hpp"
#include "tests/support/raw_safetensors.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

const cpu::executor loader;

void skip_if(bool condition, const char* why) {
  if (condition) {
    std::puts(why);
    std::exit(77);  // NOLINT(concurrency-mt-unsafe)
  }
}

/// Sanitizers replace mlock with a function that accepts anything.
bool has_sanitizer() { return mlock(nullptr, 1) == 0; }

bool can_limit_address_space() {
  constexpr rlim_t most = rlim_t{1} << 46;
  const lowered_limit limit(RLIMIT_AS, most);
  rlimit now{};
  return getrlimit(RLIMIT_AS, &now) == 0 && now.rlim_cur <= most;
}

/// Lowers the limit on locked memory, and gives up root's exemption from it, while it lives.
class lock_limit {
 public:
  explicit lock_limit(rlim_t bytes) {
    REQUIRE(getrlimit(RLIMIT_MEMLOCK, &old_) == 0);
    const rlimit lower{std::min(bytes, old_.rlim_max), old_.rlim_max};
    REQUIRE(setrlimit(RLIMIT_MEMLOCK, &lower) == 0);
    REQUIRE(syscall(SYS_capget, &header_, old_powers_.data()) == 0);
    auto fewer = old_powers_;
    fewer[0].effective &= ~(1U << CAP_IPC_LOCK);
    REQUIRE(syscall(SYS_capset, &header_, fewer.data()) == 0);
  }
  lock_limit(const lock_limit&) = delete;
  lock_limit& operator=(const lock_limit&) = delete;
  ~lock_limit() {
    if (syscall(SYS_capset, &header_, old_powers_.data()) != 0 ||
        setrlimit(RLIMIT_MEMLOCK, &old_) != 0) {
      std::abort();
    }
  }

 private:
  rlimit old_{};
  __user_cap_header_struct header_{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> old_powers_{};
};

TEST_CASE("a model is locked within the limit, and refused by its name beyond it", "[lock]") {
  skip_if(has_sanitizer(), "mlock does nothing here");
  const scratch folder;
  constexpr std::int64_t table_kib = 1024;
  const std::string path = folder / "m";
  const table zeros = table::zeros(table_kib, 256, {}).value();
  require_ok(io::save_model(path, std::vector<io::named_table>{{"t", zeros.view()}}, {}));
  const io::model_options options{.lock = true, .map = GENERATE(false, true)};
  {
    const lock_limit limit(65536);
    check_error(io::open_model(loader, path, options).status(), errc::out_of_memory,
                {path, "cannot lock 1048576 bytes", "RLIMIT_MEMLOCK", "65536 bytes"});
  }
  const auto locked = io::open_model(loader, path, options);
  require_ok(locked.status());
  const mapping pages(locked->tables()[0].table.data);
  CHECK(pages.says(" lo "));
  CHECK(pages.resident_kib() >= table_kib);
}

/// Memory runs out at another point of `read` in each of some processes.
template <class Read>
void check_runs_out(const Read& read) {
  for (const rlim_t megabytes : {2U, 30U, 70U}) {
    CAPTURE(megabytes);
    const rlim_t used =
        std::stoull(read_file("/proc/self/statm")) * static_cast<rlim_t>(getpagesize());
    CHECK(wait_for_child(start_child([&] {
            const lowered_limit limit(RLIMIT_AS, used + (megabytes << 20));
            return read().code() == errc::out_of_memory;
          })) == 0);
  }
}

TEST_CASE("JSON that does not fit in memory is an error", "[memory]") {
  skip_if(has_sanitizer() || !can_limit_address_space(),
          "the address space cannot be limited here");
  const scratch folder;
  std::string header = "{";
  std::string lists = R"({"version":1,"lists":[)";
  for (int t = 0; t < 300'000; ++t) {
    header +=
        "\"t" + std::to_string(t) + R"(":{"dtype":"F32","shape":[0,1],"data_offsets":[0,0]},)";
    lists += "[[[[[[[[[[0]]]]]]]]]],";
  }
  header.back() = '}';
  lists.back() = ']';
  lists += '}';
  const std::string many = folder.write("many", raw_safetensors(header, ""));
  check_runs_out([&] { return io::safetensors_file::open(many).status(); });
  check_runs_out([&] { return io::load_request(many).status(); });

  require_ok(io::save_tensors(folder / "m", std::vector<io::tensor>{{"t", "F32", {0, 1}, {}}},
                              {{"rowpool.model", lists}, {"rowpool.table.t", lists}}));
  check_runs_out([&] { return io::open_model(loader, folder / "m").status(); });
  check_runs_out([&] { return io::load_table(folder / "m", "t").status(); });
  const std::string config = folder.write("config", lists);
  check_runs_out([&] { return workload::load_data_config(config).status(); });
}

TEST_CASE("the error for a file larger than memory names the way to map it", "[memory]") {
  skip_if(has_sanitizer() || !can_limit_address_space(),
          "the address space cannot be limited here");
  const scratch folder;
  const auto rows = static_cast<std::int64_t>(detail::memory_limit_bytes() / 1024) + 1;
  const std::string header = detail::concat(
      R"({"__metadata__":{"rowpool.model":"{\"version\":1,\"tables\":[\"t\"],\"features\":[]}"},)",
      R"("t":{"dtype":"F32","shape":[)", rows, R"(,256],"data_offsets":[0,)", rows * 1024, "]}}");
  const std::string path = folder.write("m", raw_safetensors(header, ""));
  // The rows are a hole, which takes no room on the disk.
  std::filesystem::resize_file(path, 8 + header.size() + detail::to_size(rows * 1024));
  check_error(io::open_model(loader, path).status(), errc::out_of_memory,
              {path, "model_options::map"});
  check_error(io::safetensors_file::open(path).status(), errc::out_of_memory,
              {path, "safetensors_file::map"});
  check_error(io::load_table(path, "t").status(), errc::out_of_memory, {path, "rowpool_table_map"});
  CHECK(io::open_model(loader, path, {.map = true}).value().plan().tables()[0].rows == rows);
  CHECK(io::safetensors_file::map(path).value().tensors().size() == 1);
}

}  // namespace
}  // namespace rowpool::test
