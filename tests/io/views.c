/* Ranks write random interleaved views, in every form of call. The file holds what a naive model
 * says, the holes keep what they had, and reads give the same back. */
// run: -n 4
// run: -n 1
#define _POSIX_C_SOURCE 200809L
#include "scratch_file.h"

enum { MOST_BLOCKS = 40, MOST_WORDS = 400000, HOLE = -1 };
static int model[MOST_WORDS], found[MOST_WORDS + 1], memory[2 * MOST_WORDS], again[2 * MOST_WORDS];

#define ACCESS(verb, buffer)                                                                    \
  do {                                                                                          \
    MPI_Request request = MPI_REQUEST_NULL;                                                     \
    OK(MPI_File_seek(file, form >= 4 ? skipped : 0, MPI_SEEK_SET));                             \
    if (form == 0) OK(MPI_File_##verb##_at(file, skipped, buffer, count, type, &status));       \
    if (form == 1) OK(MPI_File_i##verb##_at_all(file, skipped, buffer, count, type, &request)); \
    if (form == 2) OK(MPI_File_##verb##_at_all(file, skipped, buffer, count, type, &status));   \
    if (form == 3) OK(MPI_File_##verb##_at_all_begin(file, skipped, buffer, count, type));      \
    if (form == 3) OK(MPI_File_##verb##_at_all_end(file, buffer, &status));                     \
    if (form == 4) OK(MPI_File_i##verb(file, buffer, count, type, &request));                   \
    if (form == 5) OK(MPI_File_##verb##_all_begin(file, buffer, count, type));                  \
    if (form == 5) OK(MPI_File_##verb##_all_end(file, buffer, &status));                        \
    if (form == 6) OK(MPI_File_##verb##_all_c(file, buffer, count, type, &status));             \
    if (request != MPI_REQUEST_NULL) OK(MPI_Wait(&request, &status));                           \
    CHECK_EQ(count_in(&status, type), count);                                                   \
    OK(MPI_File_get_position(file, &position));                                                 \
    CHECK_EQ(position, form >= 4 ? skipped + count : 0);                                        \
  } while (0)

static void one_round(MPI_File file, MPI_Datatype spaced, int form) {
  int longest = test_random() % 4 ? 9 : 3000, blocks = 1 + test_random() % MOST_BLOCKS;
  int owners[MOST_BLOCKS], starts[MOST_BLOCKS + 1] = {0};
  int own_lengths[MOST_BLOCKS], own_starts[MOST_BLOCKS], own_blocks = 0;
  for (int b = 0; b < blocks; b++) {
    owners[b] = test_random() % (size + 1); /* The last is nobody. */
    starts[b + 1] = starts[b] + 1 + test_random() % longest;
    if (owners[b] != rank) continue;
    own_starts[own_blocks] = starts[b], own_lengths[own_blocks++] = starts[b + 1] - starts[b];
  }
  int tile = starts[blocks], tiles = 1 + test_random() % (longest > 9 ? 3 : 50);
  int header = test_random() % 5, words = header + tile * tiles, skipped = test_random() % 4;
  int stride = 1 + (test_random() + rank) % 2, count = 0, seen[9] = {0}, last_word = 0;
  for (int w = 0; w < words; w++) model[w] = found[w] = HOLE;
  for (int w = header, b = 0; w < words; w++) {
    int within = (w - header) % tile;
    b = within == 0 ? 0 : b + (within == starts[b + 1]);
    if (owners[b] == size || seen[owners[b]]++ < skipped) continue;
    model[w] = w * 8 + owners[b];
    if (owners[b] == rank) memory[stride * count++] = model[w], last_word = w;
  }

  MPI_Datatype pieces, filetype, type = stride == 2 ? spaced : MPI_INT;
  MPI_Info info;
  MPI_Status status;
  MPI_Offset position;
  const char* buffer_sizes[] = {"1000", "4099", "1048576"};
  MPI_Type_indexed(own_blocks, own_lengths, own_starts, MPI_INT, &pieces);
  MPI_Type_create_resized(pieces, 0, tile * sizeof(int), &filetype);
  MPI_Type_commit(&filetype);
  MPI_Info_create(&info);
  MPI_Info_set(info, "cb_buffer_size",
               buffer_sizes[longest > 9 ? 1 + test_random() % 2 : test_random() % 3]);
  MPI_Info_set(info, "cb_nodes", test_random() % 2 ? "3" : "1");
  OK(MPI_File_set_size(file, 0));
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  if (rank == 0) OK(MPI_File_write(file, found, words, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_set_view(file, header * sizeof(int), MPI_INT, filetype, "native", info));
  OK(MPI_File_set_atomicity(file, test_random() % 5 == 0));
  MPI_Type_free(&pieces), MPI_Type_free(&filetype), MPI_Info_free(&info);

  ACCESS(write, memory);
  OK(MPI_Barrier(MPI_COMM_WORLD));
  CHECK_EQ(read_plainly(found, sizeof found), words * sizeof(int));
  CHECK(memcmp(found, model, words * sizeof(int)) == 0);
  ACCESS(read, again);
  for (int i = 0; i < count; i++) CHECK_EQ(again[stride * i], memory[stride * i]);
  if (count == 0) return;

  OK(MPI_File_get_byte_offset(file, skipped + count - 1, &position));
  CHECK_EQ(position, last_word * sizeof(int));
  OK(MPI_File_seek(file, -1, MPI_SEEK_END));
  OK(MPI_File_read(file, again, 5, type, &status));
  CHECK(count_in(&status, type) == 1 && again[0] == model[last_word]);
}

int main(int argc, char** argv) {
  MPI_Datatype spaced;
  start_with_folder(&argc, &argv);
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  MPI_File file = open_new(MPI_INFO_NULL);
  for (int round = 0; round < 35; round++) one_round(file, spaced, round % 7);
  OK(MPI_File_close(&file));
  MPI_Type_free(&spaced);
  return finish_with_folder(0);
}
