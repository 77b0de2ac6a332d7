#include <doctest/doctest.h>
#include <sys/auxv.h>

#include "core/base/pages.hpp"
#include "transports/shm/layout.hpp"

namespace {
int pretended_page_bytes = 0;
}

// Stands in for the C library's.
extern "C" int getpagesize() noexcept {
  return pretended_page_bytes ? pretended_page_bytes : static_cast<int>(getauxval(AT_PAGESZ));
}

namespace bulkhead {
namespace {

// What one rank's transport area takes once it has used everything in it, and with one ring only.
struct AreaCost {
  std::size_t whole;
  std::size_t one_ring;
};

AreaCost cost_with_pages_of(int page, int ranks) {
  pretended_page_bytes = page;
  REQUIRE(whole_pages(1) == page);
  const shm::Layout layout(ranks);
  const AreaCost cost{whole_pages(layout.area_bytes),
                      whole_pages(layout.doorbell_bytes + layout.ring_bytes)};
  pretended_page_bytes = 0;
  return cost;
}

TEST_CASE("larger pages add less than one page to a rank's rings and buffers") {
  for (const int ranks : {2, 32, 33, 256, 1024}) {
    for (const int page : {16 << 10, 64 << 10}) {
      CAPTURE(ranks);
      CAPTURE(page);
      const AreaCost small = cost_with_pages_of(4096, ranks);
      const AreaCost large = cost_with_pages_of(page, ranks);
      CHECK(large.whole < small.whole + page);
      CHECK(large.one_ring < small.one_ring + page);
    }
  }
}

}  // namespace
}  // namespace bulkhead
