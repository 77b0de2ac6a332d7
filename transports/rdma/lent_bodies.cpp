#include "transports/rdma/lent_bodies.hpp"

#include <new>

namespace bulkhead::rdma {

bool LentBodies::add(std::uint32_t sequence, Registration registration, Loan& loan) {
  void* block = heap_.take(sizeof(Body));
  if (!block) return false;
  auto* body = ::new (block) Body;
  body->sequence = sequence;
  body->loan = &loan;
  body->registration = std::move(registration);
  bodies_.push_back(*body);
  ++count_;
  ++loan.outstanding;
  return true;
}

void LentBodies::give_back(Body& body) {
  Loan& loan = *body.loan;
  body.~Body();
  SpareHeap::give_back(&body);
  --count_;
  loan.give_back();
}

void LentBodies::on_done(std::uint32_t sequence) {
  for (Body& body : bodies_) {
    if (body.sequence == sequence) return give_back(body);
  }
}

void LentBodies::give_all_back() {
  while (!bodies_.empty()) give_back(bodies_.front());
}

void LentBodies::recall(const Loan& loan) {
  for (Body& body : bodies_) body.is_to_withdraw |= body.loan == &loan;
}

bool LentBodies::send_withdrawals(Inbox::Owner& link) {
  for (Body& body : bodies_) {
    if (body.is_to_withdraw && !link.signal(Signal::withdrawal, body.sequence)) return false;
    body.is_to_withdraw = false;
  }
  return true;
}

}  // namespace bulkhead::rdma
