// The receiving end of what core/report/signal_ticket.hpp sends.
#pragma once

#include "core/report/signal_ticket.hpp"
#include "tools/launcher/child.hpp"
#include "tools/launcher/descendants.hpp"

namespace bulkhead {

class SignalRequests {
 public:
  void connect(ChildPlan& child, std::uint64_t process) const {
    const SignalTicket ticket{socket_ ? ticket_ : SocketTicket{}, process};
    child.program.environment[SignalTicket::variable] = ticket.text();
  }

  // `child_of` gives the child that was started for a process, or 0 if that has ended.
  void prepare(Poller& poller, std::function<pid_t(int process)> child_of) const {
    poller.watch(socket_.get(), POLLIN, [this, child_of = std::move(child_of)] {
      for (Parcel parcel; receive_parcel(socket_, parcel);) {
        const Descriptor unwanted(parcel.descriptor);
        const pid_t child = child_of(static_cast<int>(SignalTicket::process_in(parcel.word)));
        const bool stops = SignalTicket::request_in(parcel.word) == SignalTicket::Request::stop;
        if (child != 0) signal_first_processes(child, stops ? SIGSTOP : SIGKILL);
      }
    });
  }

 private:
  SocketTicket ticket_;
  Descriptor socket_ = open_private_socket(ticket_);
};

}  // namespace bulkhead
