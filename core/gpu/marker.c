/* An empty library, whose place in the loader's list is all that matters. See discovery.hpp. */
typedef int bulkhead_marker;
