#include "mpi/fortran/buffers.hpp"

namespace bulkhead::fortran {

void* Buffers::fail(int code, const char* cause) {
  failure_ = code;
  cause_ = cause;
  return nullptr;
}

void* Buffers::contiguous(const Descriptor* buffer) {
  if (Section(*buffer).is_contiguous()) return buffer->first;
  return fail(MPI_ERR_BUFFER, "the memory must be contiguous, but is an array section with gaps");
}

void* Buffers::stage(const Section& section, Access access, bool may_be_shared) {
  if (duration_ == unknown) {
    return fail(MPI_ERR_BUFFER,
                "with an array section that has gaps, this call needs a datatype that has none, "
                "and whose size divides each contiguous piece of the section");
  }
  if (native_services().is_device_memory(section.first())) {
    return fail(MPI_ERR_BUFFER,
                "this call would copy an array section that has gaps, but it is in a GPU's device "
                "memory; pass a contiguous array");
  }
  if (!copies_) copies_ = Pending::make();
  Staging* staging = copies_ ? Staging::make(section, access, may_be_shared) : nullptr;
  if (!staging) return fail(MPI_ERR_NO_MEM, nullptr);
  copies_->stagings[copies_->stagings[0] ? 1 : 0] = staging;
  staging->copy_in();
  return staging->buffer();
}

void* Buffers::copied(const Descriptor* buffer, Access access) {
  const Section section(*buffer);
  return section.is_contiguous() ? buffer->first : stage(section, access, duration_ != call);
}

MPI_Count Buffers::check_items(const Section& section, MPI_Count count, int datatype) {
  const MPI_Datatype type = Handle<MPI_Datatype>::in(datatype);
  MPI_Count size = 0;
  MPI_Count lower = 0;
  MPI_Count extent = 0;
  MPI_Count true_lower = 0;
  MPI_Count true_extent = 0;
  if (PMPI_Type_size_c(type, &size) != MPI_SUCCESS) {
    fail(MPI_ERR_TYPE, "the datatype is not valid");
    return 0;
  }
  PMPI_Type_get_extent_c(type, &lower, &extent);
  PMPI_Type_get_true_extent_c(type, &true_lower, &true_extent);
  MPI_Count last = 0;
  const bool overflows = __builtin_mul_overflow(count - 1, extent, &last);
  if (size > 0 && (overflows || true_lower < 0 || last < -true_lower ||
                   (last > 0 ? last : 0) > section.bytes() - true_lower - true_extent)) {
    fail(MPI_ERR_COUNT, "the count and the datatype reach outside the array section");
  }
  return size == extent && size == true_extent && true_lower == 0 ? size : 0;
}

Buffers::Retyping& Buffers::adopt(MPI_Datatype type) {
  return retypings_[retyped_++] = {Handle<MPI_Datatype>::out(type), 1, 1};
}

void* Buffers::place(const Descriptor& buffer, Access access, MPI_Count count, int*& datatype) {
  const Section section(buffer);
  const MPI_Datatype item = Handle<MPI_Datatype>::in(*datatype);
  // The C call judges a negative count and a null type.
  if (section.is_contiguous() || count <= 0 || item == MPI_DATATYPE_NULL) return buffer.first;
  const MPI_Count item_bytes = check_items(section, count, *datatype);
  if (failed()) return nullptr;
  const MPI_Datatype type =
      item_bytes > 0 ? section.type_for(count, item, item_bytes) : MPI_DATATYPE_NULL;
  if (type == MPI_DATATYPE_NULL) return stage(section, access, true);
  datatype = &adopt(type).datatype;
  return buffer.first;
}

void* Buffers::typed(const Descriptor* buffer, Access access, int*& count, int*& datatype) {
  const int index = retyped_;
  void* address = place(*buffer, access, *count, datatype);
  if (retyped_ > index) count = &retypings_[index].count;
  return address;
}

void* Buffers::typed(const Descriptor* buffer, Access access, MPI_Count*& count, int*& datatype) {
  const int index = retyped_;
  void* address = place(*buffer, access, *count, datatype);
  if (retyped_ > index) count = &retypings_[index].large_count;
  return address;
}

void* Buffers::partitioned(const Descriptor* buffer, int partitions, MPI_Count*& count,
                           int*& datatype) {
  const Section section(*buffer);
  const MPI_Datatype item = Handle<MPI_Datatype>::in(*datatype);
  MPI_Count total = 0;
  if (section.is_contiguous() || *count <= 0 || partitions <= 0 || item == MPI_DATATYPE_NULL ||
      __builtin_mul_overflow(*count, partitions, &total)) {
    return buffer->first;
  }
  const MPI_Count item_bytes = check_items(section, total, *datatype);
  if (failed()) return nullptr;
  const MPI_Datatype type =
      item_bytes > 0 ? section.repeatable_type_for(*count, item, item_bytes) : MPI_DATATYPE_NULL;
  if (type == MPI_DATATYPE_NULL) {
    return fail(MPI_ERR_BUFFER,
                "with an array section that has gaps, the datatype must have none, and each "
                "partition must cover whole steps of the section's last dimension");
  }
  Retyping& retyping = adopt(type);
  count = &retyping.large_count;
  datatype = &retyping.datatype;
  return buffer->first;
}

void Buffers::release() {
  while (retyped_ > 0) {
    MPI_Datatype type = Handle<MPI_Datatype>::in(retypings_[--retyped_].datatype);
    PMPI_Type_free(&type);
  }
  if (copies_) copies_->destroy();
}

int Buffers::refuse() {
  release();
  return cause_ ? fortran::refuse(caller_, failure_, cause_) : out_of_memory(caller_);
}

int Buffers::finish(int code, const int* new_request) {
  if (copies_ && duration_ == call) {
    copies_->deliver();
  } else if (copies_ && code == MPI_SUCCESS) {
    copies_->attach_to(*new_request, duration_ == request);
    copies_ = nullptr;
  }
  release();
  return code;
}

}  // namespace bulkhead::fortran
