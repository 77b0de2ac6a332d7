#include "runtime/launcher_duty.hpp"

#include <algorithm>
#include <cstdio>

#include "core/engine/communicator.hpp"
#include "core/engine/progress.hpp"
#include "core/engine/service.hpp"
#include "core/launch/inject.hpp"
#include "core/launch/report.hpp"

namespace bulkhead {
namespace {

class Sentence {
 public:
  Sentence(char* text, std::size_t size) : end_(text), room_(size) { *text = '\0'; }

  template <class... Values>
  void add(const char* format, Values... values) {
    const auto length =
        std::min<std::size_t>(std::snprintf(end_, room_, format, values...), room_ - 1);
    end_ += length;
    room_ -= length;
  }

 private:
  char* end_;
  std::size_t room_;
};

void describe_communicator(Sentence& sentence, const Communicator& comm) {
  if (const char* name = comm.name(); *name) return sentence.add(" on %s", name);
  sentence.add(" on a communicator of %d", comm.size());
}

void describe_waits(char* text, std::size_t size) {
  const EngineLock lock;
  Sentence sentence(text, size);
  const char* separator = "";
  for (const Waiter& waiter : long_waiters()) {
    sentence.add("%s%s", std::exchange(separator, "; "), waiter.call);
    const Awaited& awaited = waiter.awaited;
    if (awaited.comm) describe_communicator(sentence, *awaited.comm);
    if (awaited.peer) sentence.add(" with rank %u", awaited.peer->name.rank);
    if (awaited.tag >= 0 && !awaited.peer) sentence.add("%s", " with any rank");
    if (awaited.tag >= 0) sentence.add(", tag %d", awaited.tag);
  }
}

class LauncherDuty final : public Duty {
  Nanoseconds on_tick(Nanoseconds now) override {
    return std::min(injection_tick(now), report_tick(now, describe_waits));
  }
};
LauncherDuty launcher_duty;

}  // namespace

void start_launcher_duty() { add_duty(launcher_duty); }
void stop_launcher_duty() { remove_duty(launcher_duty); }

}  // namespace bulkhead
