#include "recovery/computation_name.hpp"

#include <algorithm>

#include "core/config/words.hpp"

namespace bulkhead::kit {

std::string numbered_name(const std::string& name, Count earlier_runs) {
  return earlier_runs == 0 ? name : name + '\0' + std::to_string(earlier_runs + 1);
}

std::string_view without_number(std::string_view name) {
  return name.ends_with('\0') ? name : name.substr(0, name.rfind('\0'));
}

std::string describe_name(std::string name) {
  name.resize(without_number(name).size());
  if (name.empty()) return "no name";
  if (!name.ends_with('\0')) return in_quotes(name);
  name.pop_back();
  const auto is_control = [](unsigned char letter) { return letter < ' '; };
  std::replace_if(name.begin(), name.end(), is_control, ' ');
  return "the command " + name;
}

}  // namespace bulkhead::kit
