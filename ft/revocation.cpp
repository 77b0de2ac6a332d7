#include "ft/revocation.hpp"

namespace bulkhead::ft {

void Revocation::revoke(RevokeOutbox& out) {
  if (stage_ != Stage::quiet) return;
  stage_ = Stage::spreading;
  advance(out);
}

void Revocation::on_message(Member from, RevokeMessage message, RevokeOutbox& out) {
  if (stage_ == Stage::finished || stage_ == Stage::aside) {
    if (!needs_answer(message)) return;
    return out.send(from, stage_ == Stage::aside ? RevokeMessage::absent : RevokeMessage::finished);
  }
  stage_ = Stage::spreading;
  if (message == RevokeMessage::finished) return finish(from, out);
  if (message == RevokeMessage::absent) return on_gone(from, out);
  contacts_.insert(from);
  if (message == RevokeMessage::covered) covered_.insert(from);
  advance(out);
}

void Revocation::on_gone(Member member, RevokeOutbox& out) {
  tree_.remove(member);
  if (spreading()) advance(out);
}

bool Revocation::all_children_covered() const {
  const MemberSet& children = tree_.children();
  return std::includes(covered_.begin(), covered_.end(), children.begin(), children.end());
}

void Revocation::advance(RevokeOutbox& out) {
  const auto tell = [&](Member neighbour) {
    if (contacts_.insert(neighbour)) out.send(neighbour, RevokeMessage::revoked);
  };
  if (!all_children_covered()) {
    if (!tree_.is_root()) tell(tree_.parent());
    for (const Member child : tree_.children()) tell(child);
  } else if (tree_.is_root()) {
    finish(nobody, out);
  } else if (covered_to_ != tree_.parent()) {
    covered_to_ = tree_.parent();
    contacts_.insert(covered_to_);
    out.send(covered_to_, RevokeMessage::covered);
  }
}

void Revocation::finish(Member source, RevokeOutbox& out) {
  stage_ = Stage::finished;
  for (const Member contact : contacts_) {
    if (contact != source && !tree_.gone(contact)) out.send(contact, RevokeMessage::finished);
  }
}

}  // namespace bulkhead::ft
