// Particles that are born at the centre of a periodic square, and drift from rank to rank.
// particles_plain.cpp is an ordinary MPI program, and particles.cpp the same one made resilient.
//
//   mpicxx -O2 -fopenmp particles.cpp -o particles
//   mpiexec -n 6 --spares 2 ./particles [STEPS [OUTPUT FILE]]
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "census.hpp"

namespace {

constexpr int births_per_step = 8, steps_per_record = 10;
constexpr double time_step = 0.01;

struct Particle {
  std::array<double, 2> place, speed;
};
using Particles = std::vector<Particle>;

// The square has a cell for each rank.
struct Grid {
  Grid() {
    int ranks = 0;
    const int periods[] = {1, 1};
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 2, cells);
    MPI_Cart_create(MPI_COMM_WORLD, 2, cells, periods, 0, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Cart_coords(comm, rank, 2, own);
  }
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;
  ~Grid() { MPI_Comm_free(&comm); }

  int cell_of(const Particle& particle, int axis) const {
    return static_cast<int>(particle.place[axis] * cells[axis]) % cells[axis];
  }

  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0, cells[2] = {}, own[2] = {};
};

void give_birth(const Grid& grid, int step, Particles& particles) {
  for (int birth = 0; birth < births_per_step; ++birth) {
    const double angle = 2.399963 * (step * births_per_step + birth);
    const Particle born{{0.5, 0.5}, {std::cos(angle), std::sin(angle)}};
    if (grid.cell_of(born, 0) == grid.own[0] && grid.cell_of(born, 1) == grid.own[1]) {
      particles.push_back(born);
    }
  }
}

// The more there are in all, the more they turn.
void push(const Grid& grid, Particles& particles) {
  const long count = static_cast<long>(particles.size());
  long total = 0;
#pragma omp parallel
  {
#pragma omp master
    MPI_Allreduce(&count, &total, 1, MPI_LONG, MPI_SUM, grid.comm);
#pragma omp barrier
    const double turn = 1e-5 * static_cast<double>(total % 1000);
#pragma omp for
    for (long index = 0; index < count; ++index) {
      auto& [place, speed] = particles[index];
      speed = {(1 - turn * turn) * speed[0] - turn * speed[1], speed[1] + turn * speed[0]};
      for (int axis = 0; axis < 2; ++axis) {
        place[axis] = std::fmod(place[axis] + time_step * speed[axis] + 1, 1);
      }
    }
  }
}

void migrate(const Grid& grid, int axis, int direction, Particles& particles) {
  const int next = (grid.own[axis] + direction + grid.cells[axis]) % grid.cells[axis];
  const auto stays = [&](const Particle& each) { return grid.cell_of(each, axis) != next; };
  const auto first_to_go = std::stable_partition(particles.begin(), particles.end(), stays);
  const Particles leaving(first_to_go, particles.end());
  particles.erase(first_to_go, particles.end());

  int from = 0, to = 0, bytes = 0;
  MPI_Request sending;
  MPI_Status status;
  MPI_Cart_shift(grid.comm, axis, direction, &from, &to);
  MPI_Isend(leaving.data(), static_cast<int>(leaving.size() * sizeof(Particle)), MPI_BYTE, to, 0,
            grid.comm, &sending);
  MPI_Probe(from, 0, grid.comm, &status);
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  const std::size_t before = particles.size();
  particles.resize(before + bytes / sizeof(Particle));
  MPI_Recv(particles.data() + before, bytes, MPI_BYTE, from, 0, grid.comm, MPI_STATUS_IGNORE);
  MPI_Wait(&sending, MPI_STATUS_IGNORE);
}

Census::Totals survey(Census& census, const Particles& particles) {
  for (const Particle& particle : particles) {
    std::uint64_t bits[2];
    std::memcpy(bits, particle.place.data(), sizeof bits);
    census.add(3 * bits[0] + bits[1]);
  }
  return census.take();
}

void simulate(int steps, const std::string& path) {
  const Grid grid;
  Census census(grid.comm);
  Particles particles;
  std::ofstream output;
  int step = 0;
  if (grid.rank == 0) std::ofstream(path) << "step particles checksum\n";
  if (grid.rank == 0) output.open(path, std::ios::app);

  while (step < steps) {
    give_birth(grid, step, particles);
    push(grid, particles);
    for (int way = 0; way < 4; ++way) migrate(grid, way / 2, way % 2 ? 1 : -1, particles);
    if (++step % steps_per_record == 0) {
      const Census::Totals totals = survey(census, particles);
      if (grid.rank == 0) output << step << ' ' << totals.count << ' ' << totals.checksum << '\n';
    }
  }
  const Census::Totals totals = survey(census, particles);
  if (grid.rank == 0) std::cout << "checksum " << std::hex << totals.checksum << '\n' << std::flush;
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const int steps = argc > 1 ? std::atoi(argv[1]) : 2000;
  const std::string path = argc > 2 ? argv[2] : "particles.out";
  simulate(steps, path);
  MPI_Finalize();
}
