// Fence, and post, start, complete and wait. The last four pass empty messages.
#include <algorithm>

#include "collectives/collectives.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/window/window.hpp"

namespace bulkhead {
namespace {

constexpr int post_tag = 0;
constexpr int complete_tag = 1;

Status find_ranks(const Window& win, const Group& group, std::vector<int>& ranks) {
  ranks.reserve(group.size());
  for (const Peer* peer : group.members()) {
    ranks.push_back(win.comm().group().rank_of(*peer));
    if (ranks.back() != MPI_UNDEFINED) continue;
    return fail(MPI_ERR_GROUP, "rank %zu of the group is not a member of the window",
                ranks.size() - 1);
  }
  return {};
}

// Made before any is posted, so that a shortage changes nothing.
template <class T>
std::vector<Ref<T>> make_transfers(std::size_t count) {
  std::vector<Ref<T>> transfers(count);
  for (Ref<T>& transfer : transfers) transfer = make<T>();
  return transfers;
}

// Whoever misses a notice would wait for ever, so one that cannot be sent revokes the window.
class Notice final : public Send, private RequestListener, private Task {
 public:
  Notice() { listener = this; }

 private:
  void on_complete(Request& /*request*/) override {
    const int error = completion.error;
    if (error == MPI_SUCCESS || error == MPIX_ERR_PROC_FAILED || error == MPIX_ERR_REVOKED) return;
    add_reference();
    schedule(*this);
  }
  void run() override {
    comm().revoke();
    drop_reference();
  }
};

bool exposure_is_over(const Window& win) {
  return std::none_of(win.completions.begin(), win.completions.end(),
                      [](const Ref<Receive>& notice) { return notice->in_flight(); });
}

Status end_exposure(Window& win) {
  Status status = win.check_not_revoked();
  for (const Ref<Receive>& notice : win.completions) {
    if (status.ok()) status = notice->query();
  }
  win.completions.clear();
  win.exposed = false;
  return status;
}

}  // namespace

Status Window::await_post(int rank) {
  Target& target = targets[rank];
  const Ref<Receive> post = target.post;
  wait_until([&] { return !post->in_flight(); }, {post->awaited()});
  BULKHEAD_TRY(post->query());
  if (target.post.get() == post.get()) target.permit = Permit::granted;
  return {};
}

// Every living target is told, whatever has failed.
Status Window::end_started_epoch() {
  const auto notices = make_transfers<Notice>(started.size());
  Status status = region.flush_all();
  for (std::size_t index = 0; index < started.size(); ++index) {
    const int rank = started[index];
    Target& target = targets[rank];
    const Status posted = target.permit == Permit::awaiting_post ? await_post(rank) : Status{};
    if (status.ok()) status = posted.ok() ? region.check(rank) : posted;
    notices[index]->post({}, {comm(), rank, complete_tag});
    target.permit = Permit::none;
    target.post = nullptr;
  }
  started.clear();
  epoch = Epoch::none;
  return status;
}

void Window::abandon_notices() {
  const auto abandon = [](const Ref<Receive>& notice) {
    if (notice && notice->in_flight()) notice->abort(MPIX_ERR_REVOKED);
  };
  for (const Ref<Receive>& notice : completions) abandon(notice);
  for (const int rank : started) abandon(targets[rank].post);
}

namespace api {

Status win_fence(int assertion, Window& win) {
  BULKHEAD_TRY(check_assertion(
      assertion, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED));
  if (win.epoch > Window::Epoch::fence || win.exposed) {
    return win.out_of_epoch("another kind of epoch is open");
  }
  Status flushed;
  try {
    flushed = win.region.flush_all();
  } catch (const std::bad_alloc&) {
    win.comm().abandon_collective();
    throw;
  }
  win.epoch = assertion & MPI_MODE_NOSUCCEED ? Window::Epoch::none : Window::Epoch::fence;
  win.accessed = false;
  BULKHEAD_TRY(barrier(win.comm()));
  return flushed;
}

Status win_post(Group& group, int assertion, Window& win) {
  BULKHEAD_TRY(check_assertion(assertion, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
  BULKHEAD_TRY(win.check_not_revoked());
  if (win.exposed) return win.out_of_epoch("the last MPI_Win_post has not been waited for");
  std::vector<int> origins;
  BULKHEAD_TRY(find_ranks(win, group, origins));
  const auto posts = make_transfers<Notice>(assertion & MPI_MODE_NOCHECK ? 0 : origins.size());
  win.completions = make_transfers<Receive>(origins.size());
  for (std::size_t index = 0; index < origins.size(); ++index) {
    win.completions[index]->post({}, {win.comm(), origins[index], complete_tag});
    if (!posts.empty()) posts[index]->post({}, {win.comm(), origins[index], post_tag});
  }
  win.exposed = true;
  return {};
}

Status win_start(Group& group, int assertion, Window& win) {
  BULKHEAD_TRY(check_assertion(assertion, MPI_MODE_NOCHECK));
  BULKHEAD_TRY(win.check_not_revoked());
  if (win.is_accessing()) return win.out_of_epoch("an access epoch is already open");
  std::vector<int> ranks;
  BULKHEAD_TRY(find_ranks(win, group, ranks));
  const auto posts = make_transfers<Receive>(assertion & MPI_MODE_NOCHECK ? 0 : ranks.size());
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    Window::Target& target = win.targets[ranks[index]];
    target.permit = posts.empty() ? Window::Permit::granted : Window::Permit::awaiting_post;
    if (posts.empty()) continue;
    target.post = posts[index];
    target.post->post({}, {win.comm(), ranks[index], post_tag});
  }
  win.started = std::move(ranks);
  win.epoch = Window::Epoch::started;
  return {};
}

Status win_complete(Window& win) {
  if (win.epoch != Window::Epoch::started) return win.out_of_epoch("MPI_Win_start was not called");
  return win.end_started_epoch();
}

Status win_wait(Window& win) {
  if (!win.exposed) return win.out_of_epoch("MPI_Win_post was not called");
  wait_until([&] { return exposure_is_over(win); });
  return end_exposure(win);
}

Status win_test(Window& win, bool& flag) {
  if (!win.exposed) return win.out_of_epoch("MPI_Win_post was not called");
  if (!exposure_is_over(win)) progress_once();
  flag = exposure_is_over(win);
  return flag ? end_exposure(win) : Status{};
}

}  // namespace api
}  // namespace bulkhead
