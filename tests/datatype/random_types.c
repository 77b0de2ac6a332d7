// Random nested datatypes behave as a plain list of their primitive values does.
// run: -n 2
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

enum { ROUNDS = 600, MOST_VALUES = 4000, MOST_BYTES = 1 << 21 };

typedef struct {
  long at;
  int size;
} Value;

typedef struct {
  MPI_Datatype type;
  int named;
  Value* values;
  int count;
  int alignment;
  int bounded;  // 0: no bounds yet, 1: natural ones, 2: set by hand.
  long lb, ub;
} Model;

static unsigned long long state;
static int below(int limit) {
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return (int)((state >> 33) % (unsigned)limit);
}

static Model empty_model(void) {
  Model model = {MPI_DATATYPE_NULL, 0, NULL, 0, 1, 0, 0, 0};
  return model;
}

static void add_value(Model* model, long at, int size) {
  if ((model->count & (model->count - 1)) == 0) {
    model->values = realloc(model->values, (2 * model->count + 1) * sizeof(Value));
  }
  model->values[model->count++] = (Value){at, size};
}

static void place(Model* model, const Model* part, long at, int length) {
  for (int copy = 0; copy < length; copy++, at += part->ub - part->lb) {
    for (int i = 0; i < part->count; i++) {
      add_value(model, at + part->values[i].at, part->values[i].size);
    }
    if (part->count > 0 && part->alignment > model->alignment) model->alignment = part->alignment;
    if (part->bounded == 0 || part->bounded < model->bounded) continue;
    int first = part->bounded > model->bounded;
    if (first || at + part->lb < model->lb) model->lb = at + part->lb;
    if (first || at + part->ub > model->ub) model->ub = at + part->ub;
    model->bounded = part->bounded;
  }
}

static void set_bounds(Model* model, long lb, long extent) {
  model->bounded = 2, model->lb = lb, model->ub = lb + extent;
}

static void discard(Model* model) {
  if (!model->named) OK(MPI_Type_free(&model->type));
  free(model->values);
}

static Model random_named(void) {
  const struct {
    MPI_Datatype type;
    int size, index_at;
  } choices[] = {{MPI_CHAR, 1, 0},   {MPI_SHORT, 2, 0},     {MPI_INT, 4, 0},
                 {MPI_DOUBLE, 8, 0}, {MPI_SHORT_INT, 2, 4}, {MPI_DOUBLE_INT, 8, 8}};
  int pick = below(6);
  Model model = empty_model();
  model.type = choices[pick].type, model.named = model.bounded = 1;
  add_value(&model, 0, choices[pick].size);
  model.ub = model.alignment = choices[pick].size;
  if (choices[pick].index_at) {
    add_value(&model, choices[pick].index_at, 4);
    model.alignment = choices[pick].index_at, model.ub = 2 * model.alignment;
  }
  return model;
}

static void make_array(Model* model, const Model* part, int distributed) {
  int ndims = 1 + below(3), order = below(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
  int sizes[3], lengths[3], starts[3], kinds[3], dargs[3], grid[3], coords[3];
  int total = 1, processes = 1, rank = 0;
  for (int d = 0; d < ndims; d++) {
    total *= sizes[d] = 1 + below(ndims == 1 ? 20 : 5);
    lengths[d] = 1 + below(sizes[d]);
    starts[d] = below(sizes[d] - lengths[d] + 1);
    if (!distributed) continue;
    const int all_kinds[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    kinds[d] = all_kinds[below(3)];
    processes *= grid[d] = kinds[d] == MPI_DISTRIBUTE_NONE ? 1 : 1 + below(3);
    coords[d] = below(grid[d]);
    rank = rank * grid[d] + coords[d];
    int extra = below(3);
    lengths[d] = extra + (kinds[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[d] - 1) / grid[d] + 1);
    dargs[d] = extra ? lengths[d] : MPI_DISTRIBUTE_DFLT_DARG;
  }
  for (int cell = 0; cell < total; cell++) {
    int chosen = 1;
    for (int step = 0, rest = cell; step < ndims; step++) {
      int d = order == MPI_ORDER_C ? ndims - 1 - step : step, i = rest % sizes[d];
      rest /= sizes[d];
      chosen &= distributed ? i / lengths[d] % grid[d] == coords[d]
                            : i >= starts[d] && i < starts[d] + lengths[d];
    }
    place(model, part, cell * (part->ub - part->lb), chosen);
  }
  set_bounds(model, 0, total * (part->ub - part->lb));
  OK(distributed ? MPI_Type_create_darray(processes, rank, ndims, sizes, kinds, dargs, grid, order,
                                          part->type, &model->type)
                 : MPI_Type_create_subarray(ndims, sizes, lengths, starts, order, part->type,
                                            &model->type));
}

static Model random_type(int depth) {
  if (depth == 0) return random_named();
  Model model = empty_model(), part = random_type(depth - 1);
  if (part.count > MOST_VALUES / 20) return part;
  long extent = part.ub - part.lb;
  int count = below(12) ? 1 + below(7) : 0, length = below(12) ? 1 + below(3) : 0;
  int stride = below(12) - 3, regular = below(2), lengths[7], places[7];
  MPI_Aint bytes[7], byte_stride = below(200) - 40;
  for (int i = 0; i < count; i++) {
    lengths[i] = regular ? length : below(4);
    places[i] = regular ? i * stride : below(30) - 5;
    bytes[i] = regular ? i * byte_stride : below(400) - 100;
  }
  switch (below(12)) {
    case 0:
      place(&model, &part, 0, count);
      OK(MPI_Type_contiguous(count, part.type, &model.type));
      break;
    case 1:
      for (int i = 0; i < count; i++) place(&model, &part, i * stride * extent, length);
      OK(MPI_Type_vector(count, length, stride, part.type, &model.type));
      break;
    case 2:
      for (int i = 0; i < count; i++) place(&model, &part, i * byte_stride, length);
      OK(MPI_Type_create_hvector_c(count, length, byte_stride, part.type, &model.type));
      break;
    case 3:
      for (int i = 0; i < count; i++) place(&model, &part, places[i] * extent, lengths[i]);
      OK(MPI_Type_indexed(count, lengths, places, part.type, &model.type));
      break;
    case 4:
      for (int i = 0; i < count; i++) place(&model, &part, bytes[i], lengths[i]);
      OK(MPI_Type_create_hindexed(count, lengths, bytes, part.type, &model.type));
      break;
    case 5:
      for (int i = 0; i < count; i++) place(&model, &part, places[i] * extent, length);
      OK(MPI_Type_create_indexed_block(count, length, places, part.type, &model.type));
      break;
    case 6:
      for (int i = 0; i < count; i++) place(&model, &part, bytes[i], length);
      OK(MPI_Type_create_hindexed_block(count, length, bytes, part.type, &model.type));
      break;
    case 7: {
      Model other = random_type(below(depth));
      MPI_Datatype types[7];
      for (int i = 0; i < count; i++) {
        const Model* member = below(2) ? &part : &other;
        types[i] = member->type;
        place(&model, member, bytes[i], lengths[i]);
      }
      OK(MPI_Type_create_struct(count, lengths, bytes, types, &model.type));
      discard(&other);
      break;
    }
    case 8:
      place(&model, &part, 0, 1);
      set_bounds(&model, stride, byte_stride);
      OK(MPI_Type_create_resized(part.type, stride, byte_stride, &model.type));
      break;
    case 9:
      place(&model, &part, 0, 1);
      OK(MPI_Type_dup(part.type, &model.type));
      break;
    default:
      make_array(&model, &part, regular);
  }
  while (model.bounded == 1 && (model.ub - model.lb) % model.alignment != 0) model.ub++;
  discard(&part);
  return model;
}

static long measure(const Model* model, long* low, long* high) {
  long size = *low = *high = 0;
  for (int i = 0; i < model->count; i++) {
    Value value = model->values[i];
    if (i == 0 || value.at < *low) *low = value.at;
    if (i == 0 || value.at + value.size > *high) *high = value.at + value.size;
    size += value.size;
  }
  return size;
}

// Gives the number of elements to move.
static int check_queries(const Model* model) {
  long low, high, size = measure(model, &low, &high);
  MPI_Aint lb, extent;
  int reported;
  OK(MPI_Type_size(model->type, &reported));
  CHECK_EQ(reported, size);
  OK(MPI_Type_get_extent(model->type, &lb, &extent));
  CHECK_EQ(lb, model->lb);
  CHECK_EQ(extent, model->ub - model->lb);
  OK(MPI_Type_get_true_extent(model->type, &lb, &extent));
  CHECK_EQ(lb, low);
  CHECK_EQ(extent, high - low);
  // Now and then enough to cross many of a transport's pieces.
  return 1 + below(below(20) ? 3 : 1 + 30000 / (model->count + 1));
}

static void check_transfers(const Model* model, int count, int rank) {
  Model all = empty_model();
  place(&all, model, 0, count);
  long low, high, size = measure(&all, &low, &high), span = high - low;
  int sent_values = below(all.count + 1);
  if (span > MOST_BYTES) {
    free(all.values);
    return;
  }
  unsigned char *memory = malloc(span + 1), *wanted = calloc(span + 1, 1);
  unsigned char *packed = malloc(size + 1), *got = malloc(size + 1), *swapped = malloc(size + 1);
  for (long i = 0; i < span; i++) memory[i] = (unsigned char)(1 + i % 251);
  long at = 0, sent_bytes = 0;
  for (int i = 0; i < all.count; i++) {
    Value value = all.values[i];
    unsigned char* from = memory + (value.at - low);
    memcpy(packed + at, from, value.size);
    for (int j = 0; j < value.size; j++) swapped[at + j] = from[value.size - 1 - j];
    at += value.size;
    if (i >= sent_values) continue;
    memcpy(wanted + (value.at - low), from, value.size);
    sent_bytes = at;
  }

  int position = 0, values;
  OK(MPI_Pack(memory - low, count, model->type, got, (int)size, &position, MPI_COMM_SELF));
  CHECK_EQ(position, size);
  CHECK(memcmp(got, packed, size) == 0);
  MPI_Aint external = 0;
  OK(MPI_Pack_external("external32", memory - low, count, model->type, got, size, &external));
  CHECK_EQ(external, size);
  CHECK(memcmp(got, swapped, size) == 0);

  memset(got, 0, size);
  OK(MPI_Sendrecv(memory - low, count, model->type, 1 - rank, 0, got, (int)size, MPI_PACKED,
                  1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  CHECK(memcmp(got, packed, size) == 0);

  // A short message fills a prefix of the values, and nothing else.
  MPI_Status status;
  memset(memory, 0, span);
  OK(MPI_Sendrecv(packed, (int)sent_bytes, MPI_PACKED, 1 - rank, 0, memory - low, count,
                  model->type, 1 - rank, 0, MPI_COMM_WORLD, &status));
  CHECK(memcmp(memory, wanted, span) == 0);
  OK(MPI_Get_elements(&status, model->type, &values));
  CHECK_EQ(values, sent_values);
  OK(MPI_Status_set_elements(&status, model->type, sent_values));
  OK(MPI_Get_count(&status, MPI_BYTE, &values));
  CHECK_EQ(values, sent_bytes);
  free(memory), free(wanted), free(packed), free(got), free(swapped), free(all.values);
}

int main(int argc, char** argv) {
  int rank;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  state = test_seed();
  OK(MPI_Bcast(&state, 1, MPI_UNSIGNED_LONG_LONG, 0, MPI_COMM_WORLD));
  for (int round = 0; round < ROUNDS; round++) {
    Model model = random_type(below(6));
    OK(MPI_Type_commit(&model.type));
    check_transfers(&model, check_queries(&model), rank);
    discard(&model);
  }
  return MPI_Finalize();
}
