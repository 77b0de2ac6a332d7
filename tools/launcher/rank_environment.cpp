#include "tools/launcher/rank_environment.hpp"

#include "core/config/launch_variables.hpp"
#include "core/config/rank_variables.hpp"

namespace bulkhead {

void describe_rank(const RankPlace& place, Environment& environment) {
  const int values[] = {place.rank, place.size, place.local_rank, place.local_size};
  for (const auto& [name, fact] : rank_variables) {
    const bool is_local = fact == RankFact::local_rank || fact == RankFact::local_size;
    if (is_local && place.local_size == 0) {
      environment.erase(name);
    } else {
      environment[name] = std::to_string(values[static_cast<int>(fact)]);
    }
  }
  environment[step_variable] = step_mark([&](const char* name) {
    return environment.contains(name) ? environment.at(name) : std::string();
  });
}

void describe_slurm_task(const RankPlace& place, Environment& environment) {
  environment["SLURM_PROCID"] = std::to_string(place.rank);
  environment["SLURM_LOCALID"] = std::to_string(place.local_rank);
  environment["SLURM_NTASKS"] = environment["SLURM_NPROCS"] = std::to_string(place.size);
}

}  // namespace bulkhead
