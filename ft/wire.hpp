// The protocols' messages as notices.
#pragma once

#include <cstddef>
#include <span>

#include "core/engine/context.hpp"
#include "core/engine/peer.hpp"
#include "ft/ft.hpp"
#include "ft/revocation.hpp"

namespace bulkhead::ft {

struct AgreementAddress {
  Context context;
  AgreementSeries series = AgreementSeries::program;
  Member sender = nobody;  // A hint, which saves the receiver a search.
};

void send_agreement(Peer& to, const AgreementAddress& address, AgreementHeader header,
                    const Ballot& ballot);
// False for bytes that are not such a notice.
bool parse_agreement(std::span<const std::byte> bytes, AgreementAddress& address,
                     AgreementHeader& header, Ballot& ballot);

void send_revoke(Peer& to, Context context, RevokeMessage message);
bool parse_revoke(std::span<const std::byte> bytes, Context& context, RevokeMessage& message);

// The sender has `parent` revoked, so it will never make the descendants that have these ids.
struct Renunciation {
  bool covers(Context context) const {
    return context.origin == first.origin && context.serial >= first.serial && context.serial < end;
  }

  Context parent;
  Context first;
  std::uint64_t end = 0;
};

void send_renunciation(Peer& to, const Renunciation& renunciation);
bool parse_renunciation(std::span<const std::byte> bytes, Renunciation& renunciation);

}  // namespace bulkhead::ft
