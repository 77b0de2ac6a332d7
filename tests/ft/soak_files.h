/* The soak's file traffic. A file has two parts: one that is written collectively and synced, and
   after it one for the shared pointer. */
#include <fcntl.h>
#include <unistd.h>

#include "soak.h"

static MPI_File file;
static char file_name[4096];

static int set_view(MPI_Offset first_word, MPI_Datatype pattern) {
  return succeeds(MPI_File_set_view(file, first_word * (MPI_Offset)sizeof(unsigned), MPI_UNSIGNED,
                                    pattern, "native", MPI_INFO_NULL));
}

/* The ranks' words alternate. */
static int write_interleaved(int share, int form) {
  MPI_Datatype pattern;
  MPI_Request request;
  OK(MPI_Type_create_resized(MPI_UNSIGNED, 0, size * (MPI_Aint)sizeof(unsigned), &pattern));
  OK(MPI_Type_commit(&pattern));
  const int viewed = set_view(rank, pattern);
  OK(MPI_Type_free(&pattern));
  if (!viewed) return 0;
  if (form == 0) {
    return succeeds(MPI_File_write_all(file, sent, share, MPI_UNSIGNED, MPI_STATUS_IGNORE));
  }
  if (form == 1) {
    return succeeds(MPI_File_write_at_all_begin(file, 0, sent, share, MPI_UNSIGNED)) &&
           succeeds(MPI_File_write_at_all_end(file, sent, MPI_STATUS_IGNORE));
  }
  OK(MPI_File_iwrite_all(file, sent, share, MPI_UNSIGNED, &request));
  return succeeds(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void check_synced_part(int share) {
  const int descriptor = open(file_name, O_RDONLY);
  const size_t bytes = sizeof(unsigned) * share * size;
  CHECK_EQ(read(descriptor, received, bytes), bytes);
  close(descriptor);
  for (int index = 0; index < share * size; ++index) {
    check_words(&received[index], 1, index % size, index / size);
  }
}

/* Each rank appends its first word twice: in any order, then in order of rank. */
static int append(int first_word) {
  const unsigned own = word(rank, 0);
  MPI_Status status;
  int count;
  if (!set_view(first_word, MPI_UNSIGNED) ||
      !succeeds(MPI_File_write_shared(file, &own, 1, MPI_UNSIGNED, MPI_STATUS_IGNORE)) ||
      !succeeds(MPI_File_write_ordered(file, &own, 1, MPI_UNSIGNED, MPI_STATUS_IGNORE)) ||
      !succeeds(MPI_File_sync(file)) ||
      !succeeds(MPI_File_read_at_all(file, 0, received, 3 * size, MPI_UNSIGNED, &status))) {
    return 0;
  }
  OK(MPI_Get_count(&status, MPI_UNSIGNED, &count));
  CHECK_EQ(count, 2 * size);
  for (int member = 0; member < size; ++member) {
    int found = 0;
    for (int index = 0; index < size; ++index) found += received[index] == word(member, 0);
    CHECK_EQ(found, 1);
    check_words(&received[size + member], 1, member, 0);
  }
  return 1;
}

static int through_file(int words, int choice) {
  const char* folder = getenv("TMPDIR");
  const int share = words / size / 16;
  snprintf(file_name, sizeof file_name, "%s/soak-%u-%u", folder ? folder : ".", test_seed(), salt);
  if (!succeeds(
          MPI_File_open(comm, file_name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file))) {
    return 0;
  }
  const int synced = (choice % 2 == 0 || succeeds(MPI_File_set_atomicity(file, 1))) &&
                     write_interleaved(share, (int)(salt / 64 % 3)) &&
                     succeeds(MPI_File_sync(file));
  const int ok = synced && append(share * size);
  if (!ok) OK(MPIX_File_revoke(file));
  const int closed = succeeds(MPI_File_close(&file));
  CHECK(file == MPI_FILE_NULL);
  if (synced) check_synced_part(share);
  return ok && closed;
}

/* After the step's agreement, when nobody can still be making it. */
static void remove_file(void) {
  if (file_name[0]) unlink(file_name);
  file_name[0] = '\0';
}
