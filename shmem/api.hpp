// The few untyped functions behind all OpenSHMEM entry points.
#pragma once

#define SHMEMI_NO_GENERICS
#pragma GCC visibility push(default)
#include <shmemx.h>
#pragma GCC visibility pop

namespace bulkhead::shmem {

struct Call {
  const char* name;
  void* return_address;
};

// A nonblocking call's buffers are in use until the next quiet; a nonblocking watch is a test.
enum class Mode : uint8_t { blocking, nonblocking };

struct Element {
  enum class Kind : uint8_t { signed_integer, unsigned_integer, real, complex };
  Kind kind;
  uint8_t size;
};
template <class T>
inline constexpr Element element{T(0.5) != T(0) ? Element::Kind::real
                                 : T(-1) < T(1) ? Element::Kind::signed_integer
                                                : Element::Kind::unsigned_integer,
                                 sizeof(T)};
template <>
inline constexpr Element element<shmemi_complexf>{Element::Kind::complex, sizeof(shmemi_complexf)};
template <>
inline constexpr Element element<shmemi_complexd>{Element::Kind::complex, sizeof(shmemi_complexd)};

// An overflow gives a size that nothing symmetric has.
inline size_t product(size_t count, size_t size) {
  size_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

void announce(Call call);
void initialize(Call call, int thread_level);
void query_thread(Call call, int* provided);
void finalize(Call call);
[[noreturn]] void global_exit(Call call, int status);
int my_pe(Call call);
int n_pes(Call call);
int pe_accessible(Call call, int pe);
int address_accessible(Call call, const void* address, int pe);
void* pointer_to(Call call, const void* address, int pe);
void get_version(Call call, int* major, int* minor);
void get_name(Call call, char* name);

void* allocate(Call call, size_t bytes, size_t alignment);
void* allocate_zeroed(Call call, size_t count, size_t size);
void* reallocate(Call call, void* block, size_t bytes);

struct Triplet {
  int start = 0;
  int stride = 1;
  int size = 0;
  bool operator==(const Triplet&) const = default;
};
struct NewTeam {
  const shmem_team_config_t* config;
  long mask;
  shmem_team_t* handle;
};
int team_my_pe(Call call, shmem_team_t handle);
int team_n_pes(Call call, shmem_team_t handle);
int team_get_config(Call call, shmem_team_t handle, long mask, shmem_team_config_t* config);
int team_translate(Call call, shmem_team_t from, int pe, shmem_team_t to);
int split_strided(Call call, shmem_team_t parent, Triplet members, NewTeam made);
int split_2d(Call call, shmem_team_t parent, int width, NewTeam row, NewTeam column);
void team_destroy(Call call, shmem_team_t handle);
int context_create(Call call, shmem_team_t team, long options, shmem_ctx_t* ctx);
void context_destroy(Call call, shmem_ctx_t ctx);
int context_get_team(Call call, shmem_ctx_t ctx, shmem_team_t* team);

// Strides are in elements.
struct Strides {
  ptrdiff_t dest;
  ptrdiff_t source;
  size_t count;
  size_t size;
};
void put(Call call, shmem_ctx_t ctx, void* dest, const void* source, size_t bytes, int pe,
         Mode mode);
void get(Call call, shmem_ctx_t ctx, void* dest, const void* source, size_t bytes, int pe,
         Mode mode);
void put_signal(Call call, shmem_ctx_t ctx, void* dest, const void* source, size_t bytes,
                uint64_t* signal, uint64_t value, int operation, int pe, Mode mode);
void put_strided(Call call, shmem_ctx_t ctx, void* dest, const void* source, Strides strides,
                 int pe);
void get_strided(Call call, shmem_ctx_t ctx, void* dest, const void* source, Strides strides,
                 int pe);
void fence(Call call, shmem_ctx_t ctx);
void quiet(Call call, shmem_ctx_t ctx);

enum class Atomic : uint8_t { load, swap, compare_swap, add, bitwise_and, bitwise_or, bitwise_xor };
struct AtomicOperands {
  Atomic operation;
  Mode mode;
  uint8_t size;
  const void* values;  // The operand, then the value that a compare-and-swap expects.
  void* old;           // May be null.
};
void atomic(Call call, shmem_ctx_t ctx, const void* dest, const AtomicOperands& operands, int pe);

template <class T>
T fetch_atomic(Call call, shmem_ctx_t ctx, Atomic operation, const T* dest, T value, T expected,
               int pe) {
  const T values[] = {value, expected};
  T old = 0;
  atomic(call, ctx, dest, {operation, Mode::blocking, sizeof(T), values, &old}, pe);
  return old;
}
template <class T>
void start_atomic(Call call, shmem_ctx_t ctx, Atomic operation, const T* dest, T value, T expected,
                  int pe, T* old) {
  const T values[] = {value, expected};
  atomic(call, ctx, dest, {operation, Mode::nonblocking, sizeof(T), values, old}, pe);
}

enum class Wanted : uint8_t { all, any, some };
struct Watch {
  Wanted wanted;
  Element element;
  const void* variables;
  size_t count;
  size_t* indices;
  const int* excluded;
  int comparison;
  const void* values;
  bool one_value_each;
};
// Gives 1 or 0 for `all`, an index or SIZE_MAX for `any`, and a count for `some`.
size_t watch(Call call, Mode mode, const Watch& what);
size_t watch_one(Call call, Mode mode, Element element, const void* variable, int comparison,
                 const void* value);
uint64_t signal_wait(Call call, const uint64_t* signal, int comparison, uint64_t value);
uint64_t signal_fetch(Call call, const uint64_t* signal);

bool acquire_lock(Call call, long* lock, Mode mode);
void release_lock(Call call, long* lock);

// A team, or an active set of the world's PEs.
struct Participants {
  shmem_team_t team;
  bool is_active_set = false;
  Triplet set = {};
};
inline Participants active_set(int start, int log_stride, int size) {
  return {SHMEM_TEAM_WORLD,
          true,
          {start, log_stride >= 0 && log_stride < 31 ? 1 << log_stride : 0, size}};
}
enum class Reduction : uint8_t {
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  maximum,
  minimum,
  sum,
  product,
};
int synchronize(Call call, const Participants& who, bool with_quiet);
int broadcast(Call call, const Participants& who, void* dest, const void* source, size_t bytes,
              int root);
int collect(Call call, const Participants& who, void* dest, const void* source, size_t bytes);
int collect_even(Call call, const Participants& who, void* dest, const void* source, size_t bytes);
int exchange(Call call, const Participants& who, void* dest, const void* source, Strides strides);
int reduce(Call call, const Participants& who, void* dest, const void* source, size_t count,
           Element element, Reduction reduction);

int team_set_handler(Call call, shmem_team_t handle, shmemx_errhandler_t handler, void* argument);
int take_last_error(Call call);
int team_get_failed(Call call, shmem_team_t handle, int room, int* pes, int* count);
int team_revoke(Call call, shmem_team_t handle);
int team_is_revoked(Call call, shmem_team_t handle, int* flag);
int team_agree(Call call, shmem_team_t handle, int* flag);
int team_shrink(Call call, shmem_team_t handle, shmem_team_t* made);

}  // namespace bulkhead::shmem
