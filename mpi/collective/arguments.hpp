// The buffers of a collective, checked only on the ranks where they mean something.
#pragma once

#include "collectives/blocks.hpp"
#include "collectives/plan.hpp"
#include "mpi/entry/entry.hpp"

namespace bulkhead {

struct BufferArgument {
  Result<Data> check() const;

  const char* name;
  const void* base;
  Count count;
  Datatype* type;
};

// A buffer with a block for each rank that the caller exchanges with.
class BlocksArgument {
 public:
  BlocksArgument(const char* name, const void* base, Count count, Datatype* type)
      : name(name), base(base), count_(count), type_(type) {}
  BlocksArgument(const char* name, const void* base, Integers counts, Integers displacements,
                 Datatype* type)
      : name(name),
        base(base),
        type_(type),
        counts_(counts),
        displacements_(displacements),
        shape_(Shape::varied) {}
  BlocksArgument(const char* name, const void* base, Integers counts, Integers displacements,
                 Handles<Datatype> types)
      : name(name),
        base(base),
        counts_(counts),
        displacements_(displacements),
        types_(types),
        shape_(Shape::mixed) {}

  bool is_even() const { return shape_ == Shape::even; }
  // The result's arrays live in the plan.
  Result<Blocks> check(Plan& plan) const;
  Result<Blocks> check_even(const Communicator& comm) const;

  const char* const name;
  const void* const base;

 private:
  enum class Shape : std::uint8_t { even, varied, mixed };

  Count count_ = 0;
  Datatype* type_ = nullptr;
  Integers counts_;
  Integers displacements_;
  Handles<Datatype> types_{nullptr, 0};
  Shape shape_ = Shape::even;
};

template <class T>
T* array_in(Plan& plan, int length) {
  return reinterpret_cast<T*>(plan.scratch(length * Count{sizeof(T)}));
}

// MPI_IN_PLACE has no meaning between two groups, where the buffer's check refuses it.
inline bool is_in_place(const void* buffer, const Communicator& comm) {
  return buffer == MPI_IN_PLACE && !comm.is_inter();
}

inline Status check_apart(const Data& sent, const Data& received) {
  if (sent.base != received.base || sent.layout || received.layout || sent.bytes == 0 ||
      received.bytes == 0) {
    return {};
  }
  return fail(MPI_ERR_BUFFER, "sendbuf and recvbuf are the same memory; use MPI_IN_PLACE");
}

// What a rank does in a collective with a root.
struct RootedRole {
  RootedRole(int root, const Communicator& comm)
      : is_root(comm.is_inter() ? root == MPI_ROOT : root == comm.rank()),
        has_own_block(root != MPI_ROOT && root != MPI_PROC_NULL) {}

  bool is_root;
  bool has_own_block;
};

}  // namespace bulkhead
