// Predefined and user operations on every shape of type.
// run: -n 3
#include <complex.h>
#include <mpi.h>

#include "check.h"

enum { N = 3001 };

static void predefined_operations(void) {
  struct {
    short value;
    int index;
  } in[3] = {{1, 9}, {5, 2}, {7, 3}}, inout[3] = {{2, 0}, {5, 4}, {6, 1}};
  OK(MPI_Reduce_local(in, inout, 3, MPI_SHORT_INT, MPI_MAXLOC));
  CHECK(inout[0].value == 2 && inout[0].index == 0 && inout[1].index == 2);
  CHECK(inout[2].value == 7 && inout[2].index == 3);

  double complex left = 1 + 2 * I, right = 3 + 4 * I;
  OK(MPI_Reduce_local(&left, &right, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD));
  CHECK(right == -5 + 10 * I);

  static int a[2 * N], b[2 * N];
  MPI_Datatype every_other, mixed;
  for (int i = 0; i < 2 * N; i++) a[i] = i, b[i] = 7;
  OK(MPI_Type_vector(N, 1, 2, MPI_INT, &every_other));
  OK(MPI_Type_commit(&every_other));
  OK(MPI_Reduce_local(a, b, 1, every_other, MPI_SUM));
  for (int i = 0; i < 2 * N; i++) CHECK_EQ(b[i], i % 2 ? 7 : i + 7);
  OK(MPI_Type_free(&every_other));

  OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4},
                            (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &mixed));
  OK(MPI_Type_commit(&mixed));
  CHECK_CLASS(MPI_Reduce_local(a, b, 1, mixed, MPI_SUM), MPI_ERR_OP);
  CHECK_CLASS(MPI_Reduce_local(a, b, 1, MPI_FLOAT, MPI_BAND), MPI_ERR_OP);
  CHECK_CLASS(MPI_Reduce_local(a, b, 1, MPI_BYTE, MPI_SUM), MPI_ERR_OP);
  CHECK_CLASS(MPI_Reduce_local(a, b, 1, MPI_INT, MPI_MINLOC), MPI_ERR_OP);
  CHECK_CLASS(MPI_Reduce_local(a, b, 1, MPI_INT, MPI_REPLACE), MPI_ERR_OP);
  CHECK_CLASS(MPI_Reduce_local(a, a, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
  OK(MPI_Type_free(&mixed));
  MPI_Op sum = MPI_SUM;
  CHECK_CLASS(MPI_Op_free(&sum), MPI_ERR_OP);
}

typedef struct {
  double untouched;
  long digits;
  char length;
} Number;

// Concatenation, which does not commute.
static void concatenate(void* in, void* inout, MPI_Count* count, MPI_Datatype* type) {
  int size;
  OK(MPI_Type_size(*type, &size));
  CHECK_EQ(size, 9);
  const Number* left = in;
  Number* right = inout;
  for (MPI_Count i = 0; i < *count; i++) {
    long shifted = left[i].digits;
    for (int place = 0; place < right[i].length; place++) shifted *= 10;
    right[i].digits += shifted;
    right[i].length = (char)(right[i].length + left[i].length);
  }
}

static void user_operation_outlives_its_handles(int rank) {
  static Number own[N], all[N];
  MPI_Datatype fields, type;
  MPI_Op op;
  MPI_Request request;
  int commutes;
  OK(MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){8, 16},
                            (MPI_Datatype[]){MPI_LONG, MPI_CHAR}, &fields));
  OK(MPI_Type_create_resized(fields, 0, sizeof(Number), &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Op_create_c(concatenate, 0, &op));
  OK(MPI_Op_commutative(op, &commutes));
  CHECK(!commutes);
  for (int i = 0; i < N; i++) own[i] = (Number){0, 1 + rank + i % 5, 1}, all[i].untouched = i;
  OK(MPI_Iallreduce(own, all, N, type, op, MPI_COMM_WORLD, &request));
  OK(MPI_Type_free(&fields));
  OK(MPI_Type_free(&type));
  OK(MPI_Op_free(&op));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  for (int i = 0; i < N; i++) {
    CHECK_EQ(all[i].digits, 123 + 111 * (i % 5));
    CHECK(all[i].length == 3 && all[i].untouched == i);
  }
}

int main(int argc, char** argv) {
  int rank;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  predefined_operations();
  user_operation_outlives_its_handles(rank);
  return MPI_Finalize();
}
