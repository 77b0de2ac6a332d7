// The receiving end of the ranks' reports.
#pragma once

#include <sys/stat.h>

#include "core/base/descriptor_passing.hpp"
#include "core/base/process_id.hpp"
#include "core/report/report_format.hpp"
#include "tools/launcher/child.hpp"

namespace bulkhead {

class ReportPipe {
 public:
  ReportPipe() { pipe_.reader = nonblocking(std::move(pipe_.reader)); }
  ReportPipe(const ReportPipe&) = delete;
  ReportPipe& operator=(const ReportPipe&) = delete;
  ~ReportPipe() { withdraw_descriptor(pipe_.writer.get()); }

  void connect(ChildPlan& child, int sender) const {
    struct stat facts {};
    fstat(pipe_.writer.get(), &facts);
    child.inherited = pipe_.writer.get();
    // Where the offer fails, the ticket is empty.
    const DescriptorTicket ticket = *offer_descriptor(child.inherited);
    std::string& text = child.program.environment[report_variable];
    text = std::to_string(report_version) + "," + std::to_string(child.inherited) + "," +
           std::to_string(getpid()) + "," + std::to_string(facts.st_ino) + "," +
           std::to_string(sender) + "," + std::to_string(pid_namespace_);
    for (const std::uint64_t number :
         {ticket.socket.name, ticket.socket.password, ticket.countersign, ticket.offer}) {
      text += "," + std::to_string(number);
    }
  }

  int descriptor() const { return pipe_.reader.get(); }

  void drain(std::string& into) {
    while (read_more(pipe_.reader, into)) {
    }
  }

 private:
  Pipe pipe_;
  const std::uint32_t pid_namespace_ = own_namespace("pid");
};

}  // namespace bulkhead
