#include "mpi/environment/hints.hpp"

#include <strings.h>

#include "ft/votes.hpp"
#include "mpi/environment/clients.hpp"

namespace bulkhead {
namespace {

struct Spelling {
  const char* text;
  std::uint8_t value;
};

template <class Enum>
constexpr Spelling spell(const char* text, Enum value) {
  return {text, static_cast<std::uint8_t>(value)};
}

constexpr const char* range_key = "mpi_error_range";
constexpr Spelling range_spellings[] = {
    spell("operation", ErrorRange::operation), spell("group", ErrorRange::group),
    spell("global", ErrorRange::global), spell("universe", ErrorRange::global)};

constexpr const char* uniformity_key = "mpi_error_uniform";
constexpr Spelling uniformity_spellings[] = {
    spell("local", ErrorUniformity::local), spell("create", ErrorUniformity::create),
    spell("construct", ErrorUniformity::create), spell("coll", ErrorUniformity::collective)};

// Promises by the program. Bulkhead keeps them for it, and behaves the same either way.
constexpr const char* assertion_keys[] = {"mpi_assert_no_any_tag", "mpi_assert_no_any_source",
                                          "mpi_assert_exact_length", "mpi_assert_allow_overtaking",
                                          "mpi_assert_strict_persistent_collective_ordering"};

struct GivenHints : Attachment {
  static constexpr CommunicatorSlot slot = CommunicatorSlot::hints;
  const Spelling* range = nullptr;
  const Spelling* uniformity = nullptr;
  bool assertions[std::size(assertion_keys)] = {};
};

void take_choice(const std::string* text, std::span<const Spelling> spellings,
                 const Spelling*& given) {
  for (const Spelling& spelling : spellings) {
    if (text && strcasecmp(text->c_str(), spelling.text) == 0) given = &spelling;
  }
}

// The user's own spelling if it still holds.
template <class Enum>
const char* show_choice(Enum value, std::span<const Spelling> spellings, const Spelling* given) {
  if (given && static_cast<Enum>(given->value) == value) return given->text;
  for (const Spelling& spelling : spellings) {
    if (static_cast<Enum>(spelling.value) == value) return spelling.text;
  }
  return "";
}

}  // namespace

void apply_hints(Communicator& comm, const Info& hints) {
  if (hints.entries().empty()) return;
  auto* given = comm.attachment<GivenHints>();
  if (!given) given = &comm.attach(std::make_unique<GivenHints>());
  take_choice(hints.find(range_key), range_spellings, given->range);
  if (given->range) comm.error_range = static_cast<ErrorRange>(given->range->value);
  take_choice(hints.find(uniformity_key), uniformity_spellings, given->uniformity);
  for (std::size_t index = 0; index < std::size(assertion_keys); ++index) {
    given->assertions[index] = hints.flag(assertion_keys[index], given->assertions[index]);
  }
  // A death that is already known here will not be announced again.
  if (comm.error_range != ErrorRange::operation && comm.failed_count() > 0) comm.revoke();
}

void apply_uniformity(Communicator& comm) {
  const auto* given = comm.attachment<GivenHints>();
  if (!given || !given->uniformity) return;
  comm.error_uniformity = static_cast<ErrorUniformity>(given->uniformity->value);
  if (comm.error_uniformity != ErrorUniformity::local && comm.revoked()) abstain(comm);
}

namespace api {

Status comm_set_info(Communicator& comm, const Info& info) {
  apply_hints(comm, info);
  apply_uniformity(comm);
  return {};
}

Status comm_get_info(Communicator& comm, Ref<Info>& info_used) {
  const GivenHints none;
  const GivenHints& given = comm.attachment<GivenHints>() ? *comm.attachment<GivenHints>() : none;
  info_used = make<Info>();
  info_used->set(range_key, show_choice(comm.error_range, range_spellings, given.range));
  info_used->set(uniformity_key,
                 show_choice(comm.error_uniformity, uniformity_spellings, given.uniformity));
  for (std::size_t index = 0; index < std::size(assertion_keys); ++index) {
    info_used->set(assertion_keys[index], given.assertions[index] ? "true" : "false");
  }
  info_used->set("mpi_memory_alloc_kinds", memory_kinds());
  return {};
}

}  // namespace api
}  // namespace bulkhead
