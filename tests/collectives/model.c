/* Random collectives, in every form and on groups of every size up to the job's, give what a naive
 * model gives, and write nowhere else. The argument is the number of calls for each size. */
// run: -n 9 -- 15
// run: -n 2 -- 150
// run: BULKHEAD_COLLECTIVE_SHARED_AFTER=1 -n 5 -- 50
// run: BULKHEAD_COLLECTIVE_NODE_SIZE=3 BULKHEAD_COLLECTIVE_SHARED_AFTER=1 -n 8 -- 20
#include "check.h"

typedef uint64_t Word;
enum { MOST_RANKS = 32, UNTOUCHED = 0x5a };
enum Form { BLOCKING, NONBLOCKING, PERSISTENT };

typedef struct {
  Word* words;
  Word* expected;
  size_t length;
  int stride; /* In words. */
  MPI_Datatype type;
  int counts[MOST_RANKS], starts[MOST_RANKS];
} Buffer;

static MPI_Datatype spaced;
static MPI_Op compose;
static MPI_Comm comm;
static int rank, size, partners, inter, own_side;
static unsigned salt;
static enum Form form;
static Buffer in, out;

static Word mix(Word x) {
  x = (x ^ x >> 31) * 0x9e3779b97f4a7c15ULL;
  return x ^ x >> 29;
}

/* A function of what all ranks know. Sides tell the groups of an intercommunicator apart. */
static Word value(int side, int from, int to, int index) {
  return mix(mix(salt * 4099ULL + side * 2048 + from * 40 + to) + index);
}
static int other_side(void) { return own_side ^ inter; }

/* Composes maps x -> a x + b, which is associative and does not commute. */
static Word composed(Word left, Word right) {
  uint32_t a = left >> 32 | 1, b = left, c = right >> 32 | 1, d = right;
  return (Word)(a * c) << 32 | (uint32_t)(a * d + b);
}

static void compose_all(void* left, void* right, int* count, MPI_Datatype* type) {
  int stride = *type == spaced ? 2 : 1;
  for (int i = 0; i < *count * stride; i += stride) {
    ((Word*)right)[i] = composed(((Word*)left)[i], ((Word*)right)[i]);
  }
}

/* Lays out the first `blocks` of `counts`: in a row, or backwards with gaps. */
static void lay_out(Buffer* buffer, int blocks, int scattered, int is_spaced) {
  int next = 0;
  for (int i = 0; i < blocks; i++) {
    int block = scattered ? blocks - 1 - i : i;
    buffer->starts[block] = next + scattered;
    next = buffer->starts[block] + buffer->counts[block];
  }
  buffer->stride = is_spaced ? 2 : 1;
  buffer->type = is_spaced ? spaced : MPI_UINT64_T;
  buffer->length = ((size_t)next * buffer->stride + 1) * sizeof(Word);
  buffer->words = memset(realloc(buffer->words, buffer->length), UNTOUCHED, buffer->length);
  buffer->expected = memset(realloc(buffer->expected, buffer->length), UNTOUCHED, buffer->length);
}

static size_t place(const Buffer* buffer, int block, int index) {
  return (size_t)(buffer->starts[block] + index) * buffer->stride;
}
static void put(Buffer* buffer, int block, int index, Word word) {
  buffer->words[place(buffer, block, index)] = buffer->expected[place(buffer, block, index)] = word;
}
static void expect(int block, int index, Word word) {
  out.expected[place(&out, block, index)] = word;
}

static void flip(Buffer* buffer) {
  for (size_t i = 0; i < buffer->length / sizeof(Word); i++) buffer->words[i] ^= 0xff00;
}

/* A persistent request first runs on other data. */
static void finish(MPI_Request* request) {
  if (form == PERSISTENT) {
    Word* kept = memcpy(malloc(out.length), out.words, out.length);
    flip(&in), flip(&out);
    OK(MPI_Start(request));
    OK(MPI_Wait(request, MPI_STATUS_IGNORE));
    flip(&in), memcpy(out.words, kept, out.length), free(kept);
    OK(MPI_Start(request));
  }
  OK(MPI_Wait(request, MPI_STATUS_IGNORE));
  if (form == PERSISTENT) OK(MPI_Request_free(request));
}

#define RUN(Name, Iname, ...)                                                                      \
  do {                                                                                             \
    MPI_Request request = MPI_REQUEST_NULL;                                                        \
    if (form == BLOCKING) OK(MPI_##Name(__VA_ARGS__, comm));                                       \
    if (form == NONBLOCKING) OK(MPI_##Iname(__VA_ARGS__, comm, &request));                         \
    if (form == PERSISTENT) OK(MPI_##Name##_init(__VA_ARGS__, comm, MPI_INFO_NULL, &request));     \
    finish(&request);                                                                              \
    if (memcmp(out.words, out.expected, out.length) || memcmp(in.words, in.expected, in.length)) { \
      fprintf(stderr,                                                                              \
              #Name                                                                                \
              " is wrong on rank %d of %d: form %d, inter %d, count %d, root %d, "                 \
              "in place %d\n",                                                                     \
              rank, size, form, inter, call.count, call.root, call.in_place);                      \
      CHECK(!"the result is the model's");                                                         \
    }                                                                                              \
  } while (0)

static struct { int count, root, root_side, in_place, varied, spaced, user_op; } call;

static int count_between(int side, int from, int to) {
  if (!call.varied) return call.count;
  Word chance = call.in_place ? value(0, from + to, from * to % 37, -1) : value(side, from, to, -1);
  return chance % 4 == 0 ? 0 : (int)(chance / 4 % (call.count + 1));
}

/* Ranks may describe the same data with different types. */
static int own_choice(int which) { return value(own_side, rank, which, -2) % 3 == 0; }
static int is_root(void) { return own_side == call.root_side && rank == call.root; }
static int faces_root(void) { return other_side() == call.root_side; }
static int root_argument(void) {
  return faces_root() ? call.root : is_root() ? MPI_ROOT : MPI_PROC_NULL;
}

static void bcast(void) {
  lay_out(&in, 0, 0, 0);
  out.counts[0] = call.count;
  lay_out(&out, 1, 0, own_choice(0));
  for (int i = 0; i < call.count; i++) {
    if (is_root()) put(&out, 0, i, value(0, 0, 0, i));
    if (faces_root()) expect(0, i, value(0, 0, 0, i));
  }
  RUN(Bcast, Ibcast, out.words, call.count, out.type, root_argument());
}

static void gather(int to_all) {
  int receives = to_all || is_root();
  in.counts[0] = count_between(own_side, rank, 0);
  for (int r = 0; r < partners; r++) out.counts[r] = count_between(other_side(), r, 0);
  lay_out(&in, 1, 0, own_choice(0));
  lay_out(&out, partners, call.varied, own_choice(1));
  int in_place = call.in_place && receives;
  for (int i = 0; i < in.counts[0]; i++) {
    put(in_place ? &out : &in, in_place ? rank : 0, i, value(own_side, rank, 0, i));
  }
  for (int r = 0; receives && r < partners; r++) {
    for (int i = 0; i < out.counts[r]; i++) expect(r, i, value(other_side(), r, 0, i));
  }
#define SENT in_place ? MPI_IN_PLACE : in.words, in.counts[0], in.type
  if (to_all && call.varied) {
    RUN(Allgatherv, Iallgatherv, SENT, out.words, out.counts, out.starts, out.type);
  } else if (to_all) {
    RUN(Allgather, Iallgather, SENT, out.words, call.count, out.type);
  } else if (call.varied) {
    RUN(Gatherv, Igatherv, SENT, out.words, out.counts, out.starts, out.type, root_argument());
  } else {
    RUN(Gather, Igather, SENT, out.words, call.count, out.type, root_argument());
  }
}

static void scatter(void) {
  for (int r = 0; r < partners; r++) in.counts[r] = count_between(0, 0, r);
  out.counts[0] = count_between(0, 0, rank);
  lay_out(&in, partners, call.varied, own_choice(0));
  lay_out(&out, 1, 0, own_choice(1));
  int in_place = call.in_place && is_root();
  for (int r = 0; is_root() && r < partners; r++) {
    for (int i = 0; i < in.counts[r]; i++) put(&in, r, i, value(0, 0, r, i));
  }
  for (int i = 0; faces_root() && !in_place && i < out.counts[0]; i++) {
    expect(0, i, value(0, 0, rank, i));
  }
#define RECEIVED in_place ? MPI_IN_PLACE : out.words, out.counts[0], out.type, root_argument()
  if (call.varied) {
    RUN(Scatterv, Iscatterv, in.words, in.counts, in.starts, in.type, RECEIVED);
  } else {
    RUN(Scatter, Iscatter, in.words, call.count, in.type, RECEIVED);
  }
}

static void alltoall(int with_types) {
  for (int r = 0; r < partners; r++) {
    in.counts[r] = count_between(own_side, rank, r);
    out.counts[r] = count_between(other_side(), r, rank);
  }
  lay_out(&in, partners, call.varied, own_choice(0));
  lay_out(&out, partners, call.varied, own_choice(1));
  int in_bytes[MOST_RANKS], out_bytes[MOST_RANKS];
  MPI_Datatype in_types[MOST_RANKS], out_types[MOST_RANKS];
  for (int r = 0; r < partners; r++) {
    for (int i = 0; i < in.counts[r]; i++) {
      put(call.in_place ? &out : &in, r, i, value(own_side, rank, r, i));
    }
    for (int i = 0; i < out.counts[r]; i++) expect(r, i, value(other_side(), r, rank, i));
    in_bytes[r] = place(&in, r, 0) * sizeof(Word), in_types[r] = in.type;
    out_bytes[r] = place(&out, r, 0) * sizeof(Word), out_types[r] = out.type;
  }
  const void* sent = call.in_place ? MPI_IN_PLACE : in.words;
  if (with_types) {
    RUN(Alltoallw, Ialltoallw, sent, in.counts, in_bytes, in_types, out.words, out.counts,
        out_bytes, out_types);
  } else if (call.varied) {
    RUN(Alltoallv, Ialltoallv, sent, in.counts, in.starts, in.type, out.words, out.counts,
        out.starts, out.type);
  } else {
    RUN(Alltoall, Ialltoall, sent, call.count, in.type, out.words, call.count, out.type);
  }
}

/* Expects `count` elements from `first` on of the reduction over the first `ranks` partners. */
static void prepare_reduction(int total, int in_place, int ranks, int first, int count) {
  in.counts[0] = out.counts[0] = total;
  lay_out(&in, 1, 0, call.spaced);
  lay_out(&out, 1, 0, call.spaced);
  for (int i = 0; i < total; i++) put(in_place ? &out : &in, 0, i, value(own_side, rank, 0, i));
  for (int i = 0; ranks > 0 && i < count; i++) {
    Word sum = value(other_side(), 0, 0, first + i);
    for (int r = 1; r < ranks; r++) {
      Word next = value(other_side(), r, 0, first + i);
      sum = call.user_op ? composed(sum, next) : sum + next;
    }
    expect(0, i, sum);
  }
}

#define OPERANDS(in_place, count) \
  in_place ? MPI_IN_PLACE : in.words, out.words, count, in.type, call.user_op ? compose : MPI_SUM

static void reduce_scatter(void) {
  int counts[MOST_RANKS], first = 0, each = call.count * (inter ? partners : 1);
  for (int r = 0; r < size; r++) counts[r] = each;
  for (int r = 1; call.varied && r < size; r++) {
    int moved = count_between(own_side, r, 0);
    counts[r] -= moved, counts[r / 2] += moved;
  }
  for (int r = 0; r < rank; r++) first += counts[r];
  prepare_reduction(size * each, call.in_place, partners, first, counts[rank]);
  if (call.varied) {
    RUN(Reduce_scatter, Ireduce_scatter, OPERANDS(call.in_place, counts));
  } else {
    RUN(Reduce_scatter_block, Ireduce_scatter_block, OPERANDS(call.in_place, each));
  }
}

static void barrier(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  lay_out(&in, 0, 0, 0), lay_out(&out, 0, 0, 0);
  if (form == BLOCKING) OK(MPI_Barrier(comm));
  if (form == NONBLOCKING) OK(MPI_Ibarrier(comm, &request));
  if (form == PERSISTENT) OK(MPI_Barrier_init(comm, MPI_INFO_NULL, &request));
  finish(&request);
}

static int draw(int bound) {
  salt = mix(salt + 1ULL);
  return salt % bound;
}

static void random_call(int both_sizes) {
  static const int limits[] = {2, 8, 120, 120, 600, 160000};
  int kind = draw(12), limit = limits[draw(6)];
  if (limit > 600) limit /= inter && kind == 7 ? both_sizes * both_sizes : both_sizes;
  call.count = draw(limit);
  call.root_side = draw(2) & inter;
  call.root = draw(1000) % (own_side == call.root_side ? size : partners);
  call.in_place = draw(3) == 0 && !inter;
  call.varied = draw(3) == 0 || kind == 6;
  call.user_op = draw(3) == 0;
  call.spaced = draw(2) && call.user_op;
  form = draw(2) ? BLOCKING : draw(2) ? NONBLOCKING : PERSISTENT;
  int count = call.count, in_place = call.in_place;
  if (kind == 0) barrier();
  if (kind == 1) bcast();
  if (kind == 2 || kind == 3) gather(kind == 3);
  if (kind == 4) scatter();
  if (kind == 5 || kind == 6) alltoall(kind == 6);
  if (kind == 7) reduce_scatter();
  if (kind == 8) {
    in_place &= is_root();
    prepare_reduction(count, in_place, is_root() ? partners : 0, 0, count);
    RUN(Reduce, Ireduce, OPERANDS(in_place, count), root_argument());
  } else if (kind == 11 && !inter && draw(2)) {
    prepare_reduction(count, in_place, rank + 1, 0, count);
    RUN(Scan, Iscan, OPERANDS(in_place, count));
  } else if (kind == 11 && !inter) {
    prepare_reduction(count, in_place, rank, 0, count);
    RUN(Exscan, Iexscan, OPERANDS(in_place, count));
  } else if (kind >= 9) {
    prepare_reduction(count, in_place, partners, 0, count);
    RUN(Allreduce, Iallreduce, OPERANDS(in_place, count));
  }
}

static void exercise(MPI_Comm chosen, int side, int calls, unsigned seed) {
  comm = chosen, own_side = side, salt = seed;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  MPI_Comm_test_inter(comm, &inter);
  partners = size;
  if (inter) MPI_Comm_remote_size(comm, &partners);
  for (int i = 0; i < calls; i++) random_call(size + inter * partners);
}

int main(int argc, char** argv) {
  int world_rank, world_size, calls = atoi(argv[1]);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  CHECK(world_size <= MOST_RANKS);
  MPI_Type_create_resized(MPI_UINT64_T, 0, 2 * sizeof(Word), &spaced);
  MPI_Type_commit(&spaced);
  MPI_Op_create(compose_all, 0, &compose);

  exercise(MPI_COMM_WORLD, 0, calls, test_random());
  for (int lower = 1; lower <= world_size / 2; lower++) {
    MPI_Comm part, both;
    int side = world_rank >= lower;
    unsigned seed = test_random();
    OK(MPI_Comm_split(MPI_COMM_WORLD, side, world_rank, &part));
    exercise(part, 0, calls, seed + side);
    OK(MPI_Intercomm_create(part, 0, MPI_COMM_WORLD, side ? 0 : lower, 0, &both));
    exercise(both, side, calls / 4, seed);
    MPI_Comm_free(&both);
    MPI_Comm_free(&part);
  }
  MPI_Op_free(&compose);
  MPI_Type_free(&spaced);
  return MPI_Finalize();
}
