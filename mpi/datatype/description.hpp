// What MPI remembers of a type beyond its layout.
#pragma once

#include <string>
#include <vector>

#include "core/base/small_vector.hpp"
#include "core/datatype/derived.hpp"
#include "mpi/entry/entry.hpp"

namespace bulkhead {

// A predefined type has one only once it has been renamed.
struct TypeDescription : Attachment {
  static TypeDescription* of(const Datatype& type) {
    return static_cast<TypeDescription*>(type.description.get());
  }

  bool is_fortran_kind() const {
    return combiner == MPI_COMBINER_F90_INTEGER || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX;
  }

  int combiner = MPI_COMBINER_NAMED;
  SmallVector<int, 12> integers;  // Enough for a subarray of three dimensions.
  SmallVector<Count, 2> addresses;
  std::vector<Count> large_counts;
  SmallVector<Ref<Datatype>, 1> types;
  std::string name;
  // MPI_Type_get_contents hands a type out again, and its attributes go with the last handle.
  Count user_handles = 1;
};

// Records a constructor's arguments where MPI_Type_get_contents will look for them: a large-count
// call keeps its counts and displacements in an array of their own.
class Recipe {
 public:
  explicit Recipe(int combiner, bool large = false) : large_(large) {
    description_->combiner = combiner;
  }

  Recipe& integer(int value) {
    description_->integers.push_back(value);
    return *this;
  }
  Recipe& count(Count value) {
    if (!large_) return integer(static_cast<int>(value));
    description_->large_counts.push_back(value);
    return *this;
  }
  Recipe& address(Count value) {
    large_ ? description_->large_counts.push_back(value) : description_->addresses.push_back(value);
    return *this;
  }
  Recipe& type(Datatype& part) {
    description_->types.push_back(retain(part));
    return *this;
  }
  Recipe& integers(std::span<const int> values) {
    for (const int value : values) integer(value);
    return *this;
  }
  Recipe& counts(Integers values) {
    for (Count index = 0; index < values.size(); ++index) count(values[index]);
    return *this;
  }
  Recipe& addresses(Integers values) {
    for (Count index = 0; index < values.size(); ++index) address(values[index]);
    return *this;
  }

  // Gives the record to the new type, and the type to the user.
  Status deliver(DerivedDatatype::Made made, Ref<Datatype>& newtype);

 private:
  std::unique_ptr<TypeDescription> description_{new TypeDescription};
  bool large_;
};

}  // namespace bulkhead
