// Runs a test that was written for host memory on GPU buffers. Linked into it, this library gives
// each call a copy of its buffers in a GPU's memory, and writes back whatever changed there once
// the operation has ended. The kind of memory and the device follow from TEST_SEED.
#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <random>
#include <vector>

#include "gpu.h"

namespace {

// The bytes that `count` elements cover, from `displacement` bytes on.
struct Span {
  void include(MPI_Count displacement, MPI_Count count, MPI_Datatype type) {
    MPI_Count lower = 0, extent = 0, true_lower = 0, true_extent = 0;
    if (count <= 0 || type == MPI_DATATYPE_NULL) return;
    PMPI_Type_get_extent_c(type, &lower, &extent);
    PMPI_Type_get_true_extent_c(type, &true_lower, &true_extent);
    const MPI_Count first = displacement + true_lower;
    const MPI_Count last = first + (count - 1) * extent;
    if (true_extent == 0) return;
    low = std::min({low, first, last});
    high = std::max({high, first + true_extent, last + true_extent});
  }

  MPI_Count low = INT64_MAX;
  MPI_Count high = INT64_MIN;
};

buffer make_random_buffer(std::size_t size) {
  const char* rank = getenv("PMIX_RANK");
  static thread_local std::mt19937 random(test_seed() + (rank ? strtoul(rank, nullptr, 10) : 0));
  constexpr memory_kind kinds[] = {DEVICE, DEVICE, DEVICE, DEVICE, DEVICE, POOL, MANAGED, PINNED};
  const memory_kind kind = kinds[random() % std::size(kinds)];
  return buffer_make(kind, random() % 4 == 0 ? 1 : 0, size);
}

class Mirror {
 public:
  Mirror(char* host, std::size_t size, bool is_written)
      : host_(host), seen_(size), copy_(make_random_buffer(size)), is_written_(is_written) {
    upload();
  }
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror() { buffer_free(copy_); }

  char* bytes() const { return copy_.bytes; }

  // The library must wait for this before it reads. But it may never touch a buffer that it could
  // write, which `download` then must not overtake.
  void upload() {
    std::copy_n(host_, seen_.size(), seen_.data());
    buffer_put(copy_, seen_.data(), seen_.size());
    if (is_written_) await_default_stream(copy_.device);
  }

  // Only what has changed, since other operations may own the gaps.
  void download() {
    if (!is_written_) return;
    std::vector<char> now(seen_.size());
    buffer_get(copy_, now.data(), now.size());
    if (now == seen_) return;
    for (std::size_t i = 0; i < now.size(); ++i) {
      if (now[i] != seen_[i]) host_[i] = now[i];
    }
    seen_.swap(now);
  }

 private:
  char* const host_;
  std::vector<char> seen_;
  const buffer copy_;
  const bool is_written_;
};

// The mirrors of one operation. A `const` pointer is a buffer that it only reads.
class Mirrors {
 public:
  template <class Void>
  Void* of(Void* base, const Span& span) {
    if (base == MPI_BOTTOM || base == MPI_IN_PLACE || span.low >= span.high) return base;
    char* const first = static_cast<char*>(const_cast<void*>(base)) + span.low;
    all_.push_back(std::make_unique<Mirror>(first, span.high - span.low, !std::is_const_v<Void>));
    return all_.back()->bytes() - span.low;
  }
  template <class Void>
  Void* of(Void* base, MPI_Count count, MPI_Datatype type) {
    Span span;
    if (base != MPI_IN_PLACE) span.include(0, count, type);
    return of(base, span);
  }
  template <class Void>
  Void* of(Void* base, int blocks, const int* counts, const int* places, MPI_Datatype type) {
    Span span;
    MPI_Count lower = 0, extent = 0;
    if (base == MPI_IN_PLACE || blocks == 0) return base;
    PMPI_Type_get_extent_c(type, &lower, &extent);
    for (int i = 0; i < blocks; ++i) span.include(places[i] * extent, counts[i], type);
    return of(base, span);
  }
  template <class Void, class Place>
  Void* of(Void* base, int blocks, const int* counts, const Place* places,
           const MPI_Datatype* types) {
    Span span;
    for (int i = 0; i < blocks && base != MPI_IN_PLACE; ++i)
      span.include(places[i], counts[i], types[i]);
    return of(base, span);
  }

  void upload() const { std::ranges::for_each(all_, &Mirror::upload); }
  void download() const { std::ranges::for_each(all_, &Mirror::download); }
  int end(int code) const {
    download();
    return code;
  }

  bool is_persistent = false;
  int target = MPI_ANY_SOURCE;

 private:
  std::vector<std::unique_ptr<Mirror>> all_;
};

// Never destroyed, since the driver may be gone by then.
struct Pending {
  std::recursive_mutex mutex;
  std::map<MPI_Request, Mirrors> requests;
  std::vector<Mirrors> freed_requests;
  std::multimap<MPI_Win, Mirrors> accesses;
  std::map<int, Mirrors> protected_buffers;
};
Pending& pending = *new Pending;
using Guard = std::lock_guard<std::recursive_mutex>;

int keep(int code, Mirrors& mirrors, const MPI_Request* request, bool is_persistent) {
  const Guard guard(pending.mutex);
  mirrors.is_persistent = is_persistent;
  if (code == MPI_SUCCESS) pending.requests[*request] = std::move(mirrors);
  return code;
}

void upload_for(MPI_Request request) {
  const Guard guard(pending.mutex);
  const auto found = pending.requests.find(request);
  if (found != pending.requests.end()) found->second.upload();
}

template <class Complete>
int complete(int count, MPI_Request* requests, Complete call) {
  const std::vector<MPI_Request> before(requests, requests + count);
  const int code = call();
  const Guard guard(pending.mutex);
  for (int i = 0; i < count; ++i) {
    const auto found = pending.requests.find(before[i]);
    if (found == pending.requests.end()) continue;
    const bool is_gone = requests[i] == MPI_REQUEST_NULL;
    if (is_gone || found->second.is_persistent) found->second.download();
    if (is_gone) pending.requests.erase(found);
  }
  return code;
}

int keep_access(int code, Mirrors& mirrors, MPI_Win win, int target) {
  const Guard guard(pending.mutex);
  mirrors.target = target;
  pending.accesses.emplace(win, std::move(mirrors));
  return code;
}

int end_accesses(int code, MPI_Win win, int target = MPI_ANY_SOURCE) {
  const Guard guard(pending.mutex);
  std::erase_if(pending.accesses, [&](const auto& access) {
    const bool ends =
        access.first == win && (target == MPI_ANY_SOURCE || target == access.second.target);
    if (ends) access.second.download();
    return ends;
  });
  return code;
}

bool is_inter(MPI_Comm comm) {
  int flag = 0;
  PMPI_Comm_test_inter(comm, &flag);
  return flag != 0;
}
int rank_in(MPI_Comm comm) {
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  return rank;
}
int size_of(MPI_Comm comm) {
  int size = 0;
  PMPI_Comm_size(comm, &size);
  return size;
}
int partners(MPI_Comm comm) {
  int size = size_of(comm);
  if (is_inter(comm)) PMPI_Comm_remote_size(comm, &size);
  return size;
}
// How many blocks the caller's two buffers have in a collective with a root.
int at_root(int root, MPI_Comm comm) {
  return root == MPI_ROOT || (!is_inter(comm) && root == rank_in(comm)) ? partners(comm) : 0;
}
int at_member(int root) { return root == MPI_ROOT || root == MPI_PROC_NULL ? 0 : 1; }
int total(const int* counts, MPI_Comm comm) {
  return std::accumulate(counts, counts + size_of(comm), 0);
}

int neighbours(MPI_Comm comm, bool sources) {
  int kind = MPI_UNDEFINED, in = 0, out = 0, is_weighted = 0;
  PMPI_Topo_test(comm, &kind);
  if (kind == MPI_CART && PMPI_Cartdim_get(comm, &in) == MPI_SUCCESS) return 2 * in;
  if (kind == MPI_GRAPH && PMPI_Graph_neighbors_count(comm, rank_in(comm), &in) == MPI_SUCCESS)
    return in;
  if (kind == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &in, &out, &is_weighted);
  return sources ? in : out;
}

}  // namespace

// In `arguments`, `m` is the call's mirrors.
#define LIST(...) __VA_ARGS__
#define BLOCKING(name, parameters, arguments) \
  int name parameters {                       \
    Mirrors m;                                \
    return m.end(P##name arguments);          \
  }
#define WITH_REQUEST(name, is_persistent, parameters, arguments)              \
  int name(LIST parameters, MPI_Request* request) {                           \
    Mirrors m;                                                                \
    return keep(P##name(LIST arguments, request), m, request, is_persistent); \
  }
#define SEND(name, nonblocking)                                                       \
  BLOCKING(name, (const void* b, int n, MPI_Datatype t, int to, int tag, MPI_Comm c), \
           (m.of(b, n, t), n, t, to, tag, c))                                         \
  WITH_REQUEST(nonblocking, false,                                                    \
               (const void* b, int n, MPI_Datatype t, int to, int tag, MPI_Comm c),   \
               (m.of(b, n, t), n, t, to, tag, c))                                     \
  WITH_REQUEST(name##_init, true,                                                     \
               (const void* b, int n, MPI_Datatype t, int to, int tag, MPI_Comm c),   \
               (m.of(b, n, t), n, t, to, tag, c))
#define WITH_STATUS(name, nonblocking, parameters, arguments)                      \
  BLOCKING(name, (LIST parameters, MPI_Status * status), (LIST arguments, status)) \
  WITH_REQUEST(nonblocking, false, parameters, arguments)
#define COLLECTIVE(name, nonblocking, parameters, arguments)                           \
  BLOCKING(name, (LIST parameters, MPI_Comm c), (LIST arguments, c))                   \
  WITH_REQUEST(nonblocking, false, (LIST parameters, MPI_Comm c), (LIST arguments, c)) \
  WITH_REQUEST(name##_init, true, (LIST parameters, MPI_Comm c, MPI_Info info),        \
               (LIST arguments, c, info))
#define ACCESS(name, with_request, parameters, arguments)           \
  int name(LIST parameters, MPI_Win win) {                          \
    Mirrors m;                                                      \
    return keep_access(P##name(LIST arguments, win), m, win, rank); \
  }                                                                 \
  WITH_REQUEST(with_request, false, (LIST parameters, MPI_Win win), (LIST arguments, win))
#define COMPLETION(name, count, parameters, arguments)                   \
  int name parameters {                                                  \
    return complete(count, requests, [&] { return P##name arguments; }); \
  }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
// clang-format off
#define SENT const void* s, int sn, MPI_Datatype st
#define RECEIVED void* r, int rn, MPI_Datatype rt
#define SENT_V const void* s, const int sn[], const int sd[], MPI_Datatype st
#define RECEIVED_V void* r, const int rn[], const int rd[], MPI_Datatype rt
#define REDUCED const void* s, void* r, int n, MPI_Datatype t, MPI_Op op
#define TARGET int rank, MPI_Aint place, int tn, MPI_Datatype tt
#define S(blocks) m.of(s, MPI_Count{sn} * (blocks), st), sn, st
#define R(blocks) m.of(r, MPI_Count{rn} * (blocks), rt), rn, rt
#define SV(blocks) m.of(s, blocks, sn, sd, st), sn, sd, st
#define RV(blocks) m.of(r, blocks, rn, rd, rt), rn, rd, rt

SEND(MPI_Send, MPI_Isend)
SEND(MPI_Ssend, MPI_Issend)
SEND(MPI_Bsend, MPI_Ibsend)
SEND(MPI_Rsend, MPI_Irsend)
WITH_STATUS(MPI_Recv, MPI_Irecv, (RECEIVED, int from, int tag, MPI_Comm c), (R(1), from, tag, c))
WITH_REQUEST(MPI_Recv_init, true, (RECEIVED, int from, int tag, MPI_Comm c), (R(1), from, tag, c))
WITH_STATUS(MPI_Mrecv, MPI_Imrecv, (RECEIVED, MPI_Message* message), (R(1), message))
WITH_STATUS(MPI_Sendrecv, MPI_Isendrecv, (SENT, int to, int stag, RECEIVED, int from, int rtag, MPI_Comm c), (S(1), to, stag, R(1), from, rtag, c))
WITH_STATUS(MPI_Sendrecv_replace, MPI_Isendrecv_replace, (RECEIVED, int to, int stag, int from, int rtag, MPI_Comm c), (R(1), to, stag, from, rtag, c))
WITH_REQUEST(MPI_Psend_init, true, (const void* s, int parts, MPI_Count n, MPI_Datatype t, int to, int tag, MPI_Comm c, MPI_Info info), (m.of(s, parts * n, t), parts, n, t, to, tag, c, info))
WITH_REQUEST(MPI_Precv_init, true, (void* r, int parts, MPI_Count n, MPI_Datatype t, int from, int tag, MPI_Comm c, MPI_Info info), (m.of(r, parts * n, t), parts, n, t, from, tag, c, info))

COLLECTIVE(MPI_Bcast, MPI_Ibcast, (RECEIVED, int root), (R(root != MPI_PROC_NULL), root))
COLLECTIVE(MPI_Gather, MPI_Igather, (SENT, RECEIVED, int root), (S(at_member(root)), R(at_root(root, c)), root))
COLLECTIVE(MPI_Gatherv, MPI_Igatherv, (SENT, RECEIVED_V, int root), (S(at_member(root)), RV(at_root(root, c)), root))
COLLECTIVE(MPI_Scatter, MPI_Iscatter, (SENT, RECEIVED, int root), (S(at_root(root, c)), R(at_member(root)), root))
COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, (SENT_V, RECEIVED, int root), (SV(at_root(root, c)), R(at_member(root)), root))
COLLECTIVE(MPI_Allgather, MPI_Iallgather, (SENT, RECEIVED), (S(1), R(partners(c))))
COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, (SENT, RECEIVED_V), (S(1), RV(partners(c))))
COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, (SENT, RECEIVED), (S(partners(c)), R(partners(c))))
COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, (SENT_V, RECEIVED_V), (SV(partners(c)), RV(partners(c))))
COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, (const void* s, const int sn[], const int sd[], const MPI_Datatype st[], void* r, const int rn[], const int rd[], const MPI_Datatype rt[]), (SV(partners(c)), RV(partners(c))))
COLLECTIVE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, (SENT, RECEIVED), (S(neighbours(c, false) > 0), R(neighbours(c, true))))
COLLECTIVE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, (SENT, RECEIVED), (S(neighbours(c, false)), R(neighbours(c, true))))
COLLECTIVE(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, (SENT_V, RECEIVED_V), (SV(neighbours(c, false)), RV(neighbours(c, true))))
COLLECTIVE(MPI_Reduce, MPI_Ireduce, (REDUCED, int root), (m.of(s, at_member(root) ? n : 0, t), m.of(r, at_root(root, c) ? n : 0, t), n, t, op, root))
COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, (REDUCED), (m.of(s, n, t), m.of(r, n, t), n, t, op))
COLLECTIVE(MPI_Scan, MPI_Iscan, (REDUCED), (m.of(s, n, t), m.of(r, n, t), n, t, op))
COLLECTIVE(MPI_Exscan, MPI_Iexscan, (REDUCED), (m.of(s, n, t), m.of(r, n, t), n, t, op))
COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, (REDUCED), (m.of(s, MPI_Count{n} * size_of(c), t), m.of(r, MPI_Count{n} * (s == MPI_IN_PLACE ? size_of(c) : 1), t), n, t, op))
COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, (const void* s, void* r, const int n[], MPI_Datatype t, MPI_Op op), (m.of(s, total(n, c), t), m.of(r, s == MPI_IN_PLACE ? total(n, c) : n[rank_in(c)], t), n, t, op))

BLOCKING(MPI_Reduce_local, (REDUCED), (s == r ? s : m.of(s, n, t), s == r ? r : m.of(r, n, t), n, t, op))
BLOCKING(MPI_Pack, (SENT, void* r, int size, int* at, MPI_Comm c), (S(1), m.of(r, size, MPI_BYTE), size, at, c))
BLOCKING(MPI_Unpack, (const void* s, int size, int* at, RECEIVED, MPI_Comm c), (m.of(s, size, MPI_BYTE), size, at, R(1), c))
BLOCKING(MPI_Pack_external, (const char* form, SENT, void* r, MPI_Aint size, MPI_Aint* at), (form, S(1), m.of(r, size, MPI_BYTE), size, at))
BLOCKING(MPI_Unpack_external, (const char* form, const void* s, MPI_Aint size, MPI_Aint* at, RECEIVED), (form, m.of(s, size, MPI_BYTE), size, at, R(1)))

ACCESS(MPI_Put, MPI_Rput, (SENT, TARGET), (S(1), rank, place, tn, tt))
ACCESS(MPI_Get, MPI_Rget, (RECEIVED, TARGET), (R(1), rank, place, tn, tt))
ACCESS(MPI_Accumulate, MPI_Raccumulate, (SENT, TARGET, MPI_Op op), (S(1), rank, place, tn, tt, op))
ACCESS(MPI_Get_accumulate, MPI_Rget_accumulate, (SENT, RECEIVED, TARGET, MPI_Op op), (S(op != MPI_NO_OP), R(1), rank, place, tn, tt, op))

WITH_STATUS(MPI_File_read, MPI_File_iread, (MPI_File file, RECEIVED), (file, R(1)))
WITH_STATUS(MPI_File_read_at, MPI_File_iread_at, (MPI_File file, MPI_Offset at, RECEIVED), (file, at, R(1)))
WITH_STATUS(MPI_File_read_all, MPI_File_iread_all, (MPI_File file, RECEIVED), (file, R(1)))
WITH_STATUS(MPI_File_read_at_all, MPI_File_iread_at_all, (MPI_File file, MPI_Offset at, RECEIVED), (file, at, R(1)))
WITH_STATUS(MPI_File_write, MPI_File_iwrite, (MPI_File file, SENT), (file, S(1)))
WITH_STATUS(MPI_File_write_at, MPI_File_iwrite_at, (MPI_File file, MPI_Offset at, SENT), (file, at, S(1)))
WITH_STATUS(MPI_File_write_all, MPI_File_iwrite_all, (MPI_File file, SENT), (file, S(1)))
WITH_STATUS(MPI_File_write_at_all, MPI_File_iwrite_at_all, (MPI_File file, MPI_Offset at, SENT), (file, at, S(1)))

COMPLETION(MPI_Wait, 1, (MPI_Request* requests, MPI_Status* s), (requests, s))
COMPLETION(MPI_Test, 1, (MPI_Request* requests, int* flag, MPI_Status* s), (requests, flag, s))
COMPLETION(MPI_Waitall, n, (int n, MPI_Request requests[], MPI_Status* s), (n, requests, s))
COMPLETION(MPI_Testall, n, (int n, MPI_Request requests[], int* flag, MPI_Status* s), (n, requests, flag, s))
COMPLETION(MPI_Waitany, n, (int n, MPI_Request requests[], int* i, MPI_Status* s), (n, requests, i, s))
COMPLETION(MPI_Testany, n, (int n, MPI_Request requests[], int* i, int* flag, MPI_Status* s), (n, requests, i, flag, s))
COMPLETION(MPI_Waitsome, n, (int n, MPI_Request requests[], int* done, int i[], MPI_Status* s), (n, requests, done, i, s))
COMPLETION(MPI_Testsome, n, (int n, MPI_Request requests[], int* done, int i[], MPI_Status* s), (n, requests, done, i, s))

int MPI_Win_fence(int mode, MPI_Win win) { return end_accesses(PMPI_Win_fence(mode, win), win); }
int MPI_Win_complete(MPI_Win win) { return end_accesses(PMPI_Win_complete(win), win); }
int MPI_Win_unlock_all(MPI_Win win) { return end_accesses(PMPI_Win_unlock_all(win), win); }
int MPI_Win_flush_all(MPI_Win win) { return end_accesses(PMPI_Win_flush_all(win), win); }
int MPI_Win_flush_local_all(MPI_Win win) { return end_accesses(PMPI_Win_flush_local_all(win), win); }
int MPI_Win_unlock(int rank, MPI_Win win) { return end_accesses(PMPI_Win_unlock(rank, win), win, rank); }
int MPI_Win_flush(int rank, MPI_Win win) { return end_accesses(PMPI_Win_flush(rank, win), win, rank); }
int MPI_Win_flush_local(int rank, MPI_Win win) { return end_accesses(PMPI_Win_flush_local(rank, win), win, rank); }

BLOCKING(MPIX_Recovery_read, (MPI_Comm c, int first_rank, int id, RECEIVED, int* got), (c, first_rank, id, R(1), got))
// clang-format on

int MPI_Fetch_and_op(const void* s, void* r, MPI_Datatype t, int rank, MPI_Aint place, MPI_Op op,
                     MPI_Win win) {
  Mirrors m;
  return keep_access(
      PMPI_Fetch_and_op(m.of(s, op != MPI_NO_OP, t), m.of(r, 1, t), t, rank, place, op, win), m,
      win, rank);
}

int MPI_Compare_and_swap(const void* s, const void* expected, void* r, MPI_Datatype t, int rank,
                         MPI_Aint place, MPI_Win win) {
  Mirrors m;
  return keep_access(PMPI_Compare_and_swap(m.of(s, 1, t), m.of(expected, 1, t), m.of(r, 1, t), t,
                                           rank, place, win),
                     m, win, rank);
}

int MPI_Start(MPI_Request* request) {
  upload_for(*request);
  return PMPI_Start(request);
}

int MPI_Startall(int count, MPI_Request requests[]) {
  std::for_each_n(requests, count, upload_for);
  return PMPI_Startall(count, requests);
}

int MPI_Pready(int part, MPI_Request request) {
  upload_for(request);
  return PMPI_Pready(part, request);
}

int MPI_Pready_range(int low, int high, MPI_Request request) {
  upload_for(request);
  return PMPI_Pready_range(low, high, request);
}

int MPI_Pready_list(int length, const int parts[], MPI_Request request) {
  upload_for(request);
  return PMPI_Pready_list(length, parts, request);
}

int MPI_Parrived(MPI_Request request, int part, int* flag) {
  return complete(1, &request, [&] { return PMPI_Parrived(request, part, flag); });
}

// The operation may go on, so its mirrors stay.
int MPI_Request_free(MPI_Request* request) {
  const Guard guard(pending.mutex);
  const MPI_Request before = *request;
  const int code = PMPI_Request_free(request);
  if (code != MPI_SUCCESS) return code;
  if (auto found = pending.requests.extract(before))
    pending.freed_requests.push_back(std::move(found.mapped()));
  return code;
}

int MPIX_Recovery_begin(MPI_Comm all, int spares, MPI_Info info, MPI_Comm* comm,
                        int* is_replacement) {
  pending.protected_buffers.clear();
  return PMPIX_Recovery_begin(all, spares, info, comm, is_replacement);
}

int MPIX_Recovery_protect(MPI_Comm comm, int id, RECEIVED) {
  Mirrors m;
  const int code = PMPIX_Recovery_protect(comm, id, R(1));
  if (code == MPI_SUCCESS) pending.protected_buffers[id] = std::move(m);
  return code;
}

int MPIX_Recovery_commit(MPI_Comm comm) {
  for (const auto& [id, mirrors] : pending.protected_buffers) mirrors.upload();
  return PMPIX_Recovery_commit(comm);
}

int MPIX_Recovery_restore(MPI_Comm comm, MPI_Count* version) {
  for (const auto& [id, mirrors] : pending.protected_buffers) mirrors.upload();
  const int code = PMPIX_Recovery_restore(comm, version);
  for (const auto& [id, mirrors] : pending.protected_buffers) mirrors.download();
  return code;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
