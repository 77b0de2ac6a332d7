// MPI_Pack's format is the packed form itself, with no header.
#include "core/datatype/external32.hpp"
#include "core/staging/host_copy.hpp"
#include "mpi/entry/entry.hpp"

namespace bulkhead::api {
namespace {

Status total_size(Count count, Count each, Count& bytes) {
  if (!__builtin_mul_overflow(count, each, &bytes)) return {};
  return fail(MPI_ERR_COUNT, "%ld elements of %ld bytes do not fit in 64 bits", count, each);
}

// Moves `position` past the next `bytes` of a packed buffer, and gives them.
Result<Data> claim(const void* buffer, Count size, Count& position, Count bytes) {
  if (position < 0 || position > size) {
    return fail(MPI_ERR_ARG, "position %ld is outside the %ld bytes of the buffer", position, size);
  }
  if (bytes > size - position) {
    return fail(MPI_ERR_TRUNCATE, "the data takes %ld bytes, but the packed buffer has %ld left",
                bytes, size - position);
  }
  if (bytes > 0) BULKHEAD_TRY(check_pointer(buffer, "the packed buffer"));
  return Data::of(static_cast<const std::byte*>(buffer) + std::exchange(position, position + bytes),
                  bytes, Datatype::named(MPI_BYTE));
}

}  // namespace

Status pack(const void* inbuf, Count incount, Datatype& datatype, void* outbuf, Count outsize,
            Count& position, Communicator&) {
  const Data data = Data::of(inbuf, incount, datatype);
  Result<Data> packed = claim(outbuf, outsize, position, data.bytes);
  return packed ? copy_any_memory(data, *packed, data.bytes) : packed.status();
}

Status unpack(const void* inbuf, Count insize, Count& position, void* outbuf, Count outcount,
              Datatype& datatype, Communicator&) {
  const Data data = Data::of(outbuf, outcount, datatype);
  Result<Data> packed = claim(inbuf, insize, position, data.bytes);
  return packed ? copy_any_memory(*packed, data, data.bytes) : packed.status();
}

Status pack_size(Count incount, Datatype& datatype, Communicator&, Count& size) {
  return total_size(incount, datatype.size, size);
}

Status pack_external_size(const char* datarep, Count incount, Datatype& datatype, Count& size) {
  if (strcasecmp(datarep, "external32") != 0) {
    return fail(MPI_ERR_UNSUPPORTED_DATAREP, "datarep is \"%.64s\", not \"external32\"", datarep);
  }
  return total_size(incount, datatype.external_size, size);
}

Status pack_external(const char* datarep, const void* inbuf, Count incount, Datatype& datatype,
                     void* outbuf, Count outsize, Count& position) {
  Count bytes = 0;
  BULKHEAD_TRY(pack_external_size(datarep, incount, datatype, bytes));
  Result<Data> packed = claim(outbuf, outsize, position, bytes);
  BULKHEAD_TRY(packed.status());
  const HostCopy in(inbuf, incount, datatype);
  const HostCopy out(*packed);
  BULKHEAD_TRY(in.fetch());
  BULKHEAD_TRY(pack_external32(datatype, in.base(), incount, out.data().base));
  return out.store(bytes);
}

Status unpack_external(const char* datarep, const void* inbuf, Count insize, Count& position,
                       void* outbuf, Count outcount, Datatype& datatype) {
  Count bytes = 0;
  BULKHEAD_TRY(pack_external_size(datarep, outcount, datatype, bytes));
  Result<Data> packed = claim(inbuf, insize, position, bytes);
  BULKHEAD_TRY(packed.status());
  const HostCopy in(*packed);
  const HostCopy out(outbuf, outcount, datatype);
  BULKHEAD_TRY(in.fetch());
  unpack_external32(datatype, out.base(), outcount, in.data().base);
  return out.store(out.data().bytes);
}

}  // namespace bulkhead::api
