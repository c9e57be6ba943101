#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <limits>
#include <string_view>

#include <rowpool/core/detail/fork.hpp>
#include <rowpool/dist/mpi.hpp>

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

namespace rowpool::dist {
namespace {

using rowpool::detail::fail;
using rowpool::detail::fork_detector;
using rowpool::detail::invalid;

status checked(int code) {
  if (code == MPI_SUCCESS) {
    return {};
  }
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return fail(errc::io_error, "MPI failed: ", std::string(text.data()));
}

bool is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

/// Set by the first transport. A child of that process shares its connections, and may not use
/// them.
std::atomic<const fork_detector*> first_use = nullptr;

status check_usable() {
  if (const fork_detector* made = first_use; made != nullptr && made->in_child()) {
    return fail(errc::unsupported, "MPI was started before a fork, and belongs to the parent");
  }
  return is_running()
             ? status{}
             : invalid("MPI is not running; expected a call between MPI_Init and MPI_Finalize");
}

/// Before version 5, Open MPI tells only how it was built, and not whether CUDA works in this run.
/// The library is asked for its version, since it may be another than the headers'.
bool says_it_is_cuda_aware() {
#if defined(OMPI_HAVE_MPI_EXT_CUDA) && OMPI_HAVE_MPI_EXT_CUDA
  constexpr std::string_view prefix = "Open MPI v";
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  int major = 0;
  if (MPI_Get_library_version(text.data(), &length) == MPI_SUCCESS &&
      std::string_view(text.data()).starts_with(prefix)) {
    std::from_chars(text.data() + prefix.size(), text.data() + text.size(), major);
  }
  return major >= 5 && MPIX_Query_cuda_support() == 1;
#else
  return false;
#endif
}

class mpi_transfer final : public transfer {
 public:
  ~mpi_transfer() override { static_cast<void>(wait()); }

  /// `post` is `MPI_Isend` or `MPI_Irecv`.
  template <class Post>
  status add(const message& whole, std::int64_t most_bytes, MPI_Comm group, Post post) {
    for (std::int64_t done = 0; done < whole.bytes; done += most_bytes) {
      const auto bytes = static_cast<int>(std::min(most_bytes, whole.bytes - done));
      MPI_Request& made = requests_.emplace_back(MPI_REQUEST_NULL);
      ROWPOOL_TRY(checked(post(whole.data + done, bytes, MPI_BYTE, whole.peer, 0, group, &made)));
    }
    return {};
  }

  status wait() override {
    if (!requests_.empty()) {
      ROWPOOL_TRY(check_usable());
      outcome_ = checked(
          MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE));
      requests_.clear();
    }
    return outcome_;
  }

 private:
  std::vector<MPI_Request> requests_;
  status outcome_;
};

class mpi_transport final : public transport {
 public:
  ~mpi_transport() override {
    if (group_ != MPI_COMM_NULL && check_usable()) {
      MPI_Comm_free(&group_);
    }
  }

  status join(MPI_Comm callers, const mpi_options& options) {
    ROWPOOL_TRY(checked(MPI_Comm_dup(callers, &group_)));
    ROWPOOL_TRY(checked(MPI_Comm_set_errhandler(group_, MPI_ERRORS_RETURN)));
    ROWPOOL_TRY(checked(MPI_Comm_rank(group_, &rank_)));
    ROWPOOL_TRY(checked(MPI_Comm_size(group_, &ranks_)));
    cuda_aware_ = options.cuda_aware ? *options.cuda_aware : says_it_is_cuda_aware();
    message_bytes_ = std::min<std::int64_t>(options.message_bytes, std::numeric_limits<int>::max());
    ROWPOOL_TRY(
        checked(MPI_Allreduce(MPI_IN_PLACE, &message_bytes_, 1, MPI_INT64_T, MPI_MIN, group_)));
    return message_bytes_ > 0
               ? status{}
               : invalid("message_bytes is ", message_bytes_, " on some rank; expected 1 or more");
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int ranks() const override { return ranks_; }
  [[nodiscard]] bool reaches_device() const override { return cuda_aware_; }

  result<std::unique_ptr<transfer>> start(const exchange& messages) override {
    ROWPOOL_TRY(check_usable());
    auto made = std::make_unique<mpi_transfer>();
    for (const message& each : messages.receives) {
      ROWPOOL_TRY(made->add(each, message_bytes_, group_, MPI_Irecv));
    }
    for (const message& each : messages.sends) {
      ROWPOOL_TRY(made->add(each, message_bytes_, group_, MPI_Isend));
    }
    return std::unique_ptr<transfer>(std::move(made));
  }

 private:
  MPI_Comm group_ = MPI_COMM_NULL;
  int rank_ = 0;
  int ranks_ = 0;
  bool cuda_aware_ = false;
  std::int64_t message_bytes_ = 0;
};

}  // namespace

result<std::shared_ptr<transport>> make_mpi_transport(MPI_Comm group, const mpi_options& options) {
  ROWPOOL_TRY(check_usable());
  static const fork_detector this_process;
  first_use = &this_process;
  int joins_two_groups = 0;
  if (group == MPI_COMM_NULL || MPI_Comm_test_inter(group, &joins_two_groups) != MPI_SUCCESS ||
      joins_two_groups != 0) {
    return invalid("the communicator is null or an intercommunicator; expected one group of ranks");
  }
  auto made = std::make_shared<mpi_transport>();
  ROWPOOL_TRY(made->join(group, options));
  return std::shared_ptr<transport>(std::move(made));
}

}  // namespace rowpool::dist
