#include "recovery/claim.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <map>
#include <optional>

#include "core/base/process.hpp"
#include "core/bootstrap/speak.hpp"
#include "core/config/attempt.hpp"
#include "core/config/words.hpp"
#include "core/engine/service.hpp"
#include "ft/detector/lease.hpp"
#include "recovery/disk_changes.hpp"
#include "recovery/globals.hpp"

namespace bulkhead::kit {
namespace {

constexpr Nanoseconds refresh_period = second;
// A claim is dead if it is seen not to change for this long, or is so old that the file system's
// clocks cannot explain it.
constexpr Nanoseconds longest_watch = 5 * second;
constexpr Nanoseconds greatest_age = 30 * second;
// The ranks of a job that has just been killed need a moment to end.
constexpr Nanoseconds time_to_die = 2 * second;

constexpr std::string_view claim_prefix = ".claim-";

// Differs for each start of each kernel. 0 if it is unknown.
std::uint64_t boot_mark() {
  char text[64];
  const Descriptor file(open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC));
  const ssize_t length = file ? read(file.get(), text, sizeof text) : 0;
  return length > 0 ? checksum_of(std::as_bytes(std::span(text, length))) : 0;
}

struct Claimant {
  std::uint64_t run = 0;
  std::uint64_t rank = 0;
  std::uint64_t process = 0;  // A pid would not do: containers repeat them.
  std::uint64_t boot = 0;
  Attempt of_slurm;
  Attempt of_mpiexec;
  std::string host;

  // In the order of the file's name.
  template <class Self>
  static auto numbers(Self& self) {
    return std::array{&self.run,
                      &self.rank,
                      &self.process,
                      &self.boot,
                      &self.of_slurm.series,
                      &self.of_slurm.number,
                      &self.of_mpiexec.series,
                      &self.of_mpiexec.number};
  }

  static Claimant here(const DirectoryClaim::Applicant& applicant) {
    const auto process = static_cast<std::uint64_t>(globals.loaded_at) * 31 + getpid();
    return {applicant.run,
            static_cast<std::uint64_t>(applicant.rank),
            process,
            boot_mark(),
            Attempt::of_slurm(),
            Attempt::of_mpiexec(),
            own_host()};
  }

  static std::optional<Claimant> parse(std::string_view name) {
    if (!name.starts_with(claim_prefix)) return std::nullopt;
    name.remove_prefix(claim_prefix.size());
    Claimant found;
    for (std::uint64_t* field : numbers(found)) {
      const auto [end, error] = std::from_chars(name.begin(), name.end(), *field);
      if (error != std::errc{} || end == name.end() || *end != '-') return std::nullopt;
      name = {end + 1, name.end()};
    }
    found.host = name;
    return found;
  }

  std::string path(const std::string& directory) const {
    std::string text = directory + "/" + std::string(claim_prefix);
    for (const std::uint64_t* field : numbers(*this)) text += std::to_string(*field) + "-";
    return text + host;
  }
};

std::vector<Claimant> list_claimants(const std::string& directory) {
  std::vector<std::string> names;
  list_names(directory, names);
  std::vector<Claimant> claimants;
  for (const std::string& name : names) {
    if (const auto claimant = Claimant::parse(name)) claimants.push_back(*claimant);
  }
  return claimants;
}

void remove_claim(const std::string& directory, const Claimant& claimant) {
  await_write_lease();
  unlink(claimant.path(directory).c_str());
}

Nanoseconds changed_at(const struct stat& facts) {
  return facts.st_mtim.tv_sec * second + facts.st_mtim.tv_nsec;
}

enum class Life : std::uint8_t { dead, unknown, alive };

// Judges other runs' claims, over several listings of the directory.
class ClaimWatch {
 public:
  ClaimWatch(std::string directory, Claimant own)
      : directory_(std::move(directory)), own_(std::move(own)) {}

  // `now` is by the file system's clock.
  Life judge(const Claimant& other, Nanoseconds now) {
    if (other.process == own_.process) return Life::alive;
    if (own_.of_slurm.follows(other.of_slurm) || own_.of_mpiexec.follows(other.of_mpiexec)) {
      return Life::dead;
    }
    const std::string path = other.path(directory_);
    // Opening also makes NFS fetch the attributes again.
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct flock lock {};
    lock.l_type = F_WRLCK;
    const bool lock_tells =
        own_.boot != 0 && other.boot == own_.boot && file && fcntl(file.get(), F_GETLK, &lock) == 0;
    file.close();
    if (lock_tells && lock.l_type == F_UNLCK) return Life::dead;
    if (lock_tells && other.host == own_.host) return Life::alive;

    struct stat facts {};
    if (stat(path.c_str(), &facts) != 0 && errno == ENOENT) return Life::dead;
    const Sighting& first =
        sightings_.try_emplace(path, Sighting{changed_at(facts), monotonic_now()}).first->second;
    if (first.changed_at != changed_at(facts)) return Life::alive;
    const bool is_stale =
        monotonic_now() - first.seen_at > longest_watch || now - first.changed_at > greatest_age;
    return is_stale ? Life::dead : Life::unknown;
  }

 private:
  struct Sighting {
    Nanoseconds changed_at;
    Nanoseconds seen_at;
  };

  const std::string directory_;
  const Claimant own_;
  std::map<std::string, Sighting> sightings_;
};

}  // namespace

bool DirectoryClaim::is_intact() const {
  // Unlike a look-up of the name, this is not answered from a network file system's cache.
  struct stat facts {};
  return is_holder() && futimens(descriptor_.get(), nullptr) == 0 &&
         fstat(descriptor_.get(), &facts) == 0 && facts.st_nlink > 0 &&
         access(path_.c_str(), F_OK) == 0;
}

void* DirectoryClaim::keep_fresh(void* claim) {
  auto& self = *static_cast<DirectoryClaim*>(claim);
  while (self.stopping_.load() == 0) {
    futex_wait({&self.stopping_, 0}, refresh_period);
    futimens(self.descriptor_.get(), nullptr);
  }
  return nullptr;
}

Status DirectoryClaim::join(const Applicant& applicant) {
  if (is_intact()) return {};
  release();
  path_ = Claimant::here(applicant).path(applicant.directory);
  if (!make_folder(applicant.directory)) return {MPI_ERR_IO};
  descriptor_ = Descriptor::open(
      [&] { return open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666); });
  if (!descriptor_) {
    succeeded(describe_errno(errno), "write in", applicant.directory);
    return {MPI_ERR_IO};
  }
  // A forked child does not inherit this kind of lock. Where locks are not supported, the file's
  // time shows that its owner lives.
  struct flock lock {};
  lock.l_type = F_WRLCK;
  fcntl(descriptor_.get(), F_SETLK, &lock);
  stopping_ = 0;
  const Status started = start_library_thread(refresher_, "bulkhead-claim", keep_fresh, this);
  if (started.ok()) return {};
  descriptor_.close();
  unlink(path_.c_str());
  return started;
}

void DirectoryClaim::release() {
  if (!is_holder()) return;
  futex_ring(stopping_);
  pthread_join(refresher_, nullptr);
  descriptor_.close();
  unlink(path_.c_str());
}

// Each applicant makes its file before it looks for others, so of two at least one sees the other.
Status DirectoryClaim::acquire(const Applicant& applicant) {
  if (is_intact()) return {};
  const std::string& directory = applicant.directory;
  ClaimWatch watch(directory, Claimant::here(applicant));
  for (const Nanoseconds start = monotonic_now();;) {
    BULKHEAD_TRY(join(applicant));
    struct stat own {};
    fstat(descriptor_.get(), &own);
    std::vector<Claimant> others = list_claimants(directory);
    std::erase_if(others, [&](const Claimant& other) { return other.run == applicant.run; });
    const Claimant* rival = nullptr;
    bool all_dead = true;
    for (const Claimant& other : others) {
      const Life life = watch.judge(other, changed_at(own));
      if (life == Life::alive) rival = &other;
      all_dead = all_dead && life == Life::dead;
    }
    if (all_dead) {
      for (const Claimant& other : others) remove_claim(directory, other);
      return {};
    }
    release();
    if (rival && monotonic_now() - start > time_to_die) {
      speak("%s is in use by a job that is running on %s. Give each job a directory of its own",
            directory.c_str(), in_quotes(rival->host).c_str());
      return {MPI_ERR_FILE_IN_USE};
    }
    // Backs off for an uneven time, so that two applicants do not keep colliding.
    usleep(10000 + static_cast<unsigned>(monotonic_now() / 7 % 50000));
  }
}

bool is_claimed_by(const DirectoryClaim::Applicant& applicant) {
  const std::vector<Claimant> claimants = list_claimants(applicant.directory);
  return std::any_of(claimants.begin(), claimants.end(),
                     [&](const Claimant& claimant) { return claimant.run == applicant.run; });
}

void remove_claims_of(const DirectoryClaim::Applicant& applicant) {
  for (const Claimant& claimant : list_claimants(applicant.directory)) {
    if (claimant.run == applicant.run) remove_claim(applicant.directory, claimant);
  }
}

}  // namespace bulkhead::kit
