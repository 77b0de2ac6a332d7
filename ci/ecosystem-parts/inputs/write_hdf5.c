/* write_hdf5 FILE: the ranks take turns at the rows of three datasets, in which each element is
 * its own index. One is written collectively, one independently, and one in compressed chunks. */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>

enum { ROWS_PER_RANK = 50, COLUMNS = 301 };

static hid_t checked(hid_t result) {
  if (result < 0) MPI_Abort(MPI_COMM_WORLD, 1); /* HDF5 has printed why. */
  return result;
}

static void write_rows(hid_t file, const char* name, H5FD_mpio_xfer_t mode, int compressed) {
  static int rows[ROWS_PER_RANK][COLUMNS];
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int row = 0; row < ROWS_PER_RANK; ++row) {
    for (int column = 0; column < COLUMNS; ++column) {
      rows[row][column] = (row * ranks + rank) * COLUMNS + column;
    }
  }

  const hsize_t all[] = {(hsize_t)ROWS_PER_RANK * ranks, COLUMNS}, own[] = {ROWS_PER_RANK, COLUMNS};
  const hsize_t start[] = {rank, 0}, stride[] = {ranks, 1}, chunk[] = {16, 64};
  const hid_t in_file = checked(H5Screate_simple(2, all, NULL));
  const hid_t in_memory = checked(H5Screate_simple(2, own, NULL));
  const hid_t creation = checked(H5Pcreate(H5P_DATASET_CREATE));
  const hid_t transfer = checked(H5Pcreate(H5P_DATASET_XFER));
  if (compressed) {
    checked(H5Pset_chunk(creation, 2, chunk));
    checked(H5Pset_deflate(creation, 1));
  }
  const hid_t dataset =
      checked(H5Dcreate2(file, name, H5T_STD_I32LE, in_file, H5P_DEFAULT, creation, H5P_DEFAULT));
  checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, stride, own, NULL));
  checked(H5Pset_dxpl_mpio(transfer, mode));
  checked(H5Dwrite(dataset, H5T_NATIVE_INT, in_memory, in_file, transfer, rows));
  checked(H5Dclose(dataset));
  H5Pclose(transfer);
  H5Pclose(creation);
  H5Sclose(in_memory);
  H5Sclose(in_file);
}

int main(int argc, char** argv) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Init(&argc, &argv);
  MPI_Get_library_version(version, &length);
  puts(version);

  const hid_t access = checked(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));
  checked(H5Pset_coll_metadata_write(access, 1));
  const hid_t file = checked(H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, access));
  write_rows(file, "collective", H5FD_MPIO_COLLECTIVE, 0);
  write_rows(file, "independent", H5FD_MPIO_INDEPENDENT, 0);
  write_rows(file, "compressed", H5FD_MPIO_COLLECTIVE, 1);
  checked(H5Fclose(file));
  H5Pclose(access);
  return MPI_Finalize();
}
