#pragma once

#include <cstdio>
#include <string>

namespace bulkhead {

struct CommandOutput {
  std::string text;
  bool succeeded = false;  // Tells nothing if another thread reaps children.
};

// Runs it in a shell, and takes its standard output.
inline CommandOutput command_output(const std::string& command) {
  CommandOutput output;
  FILE* stream = popen(command.c_str(), "re");
  if (!stream) return output;
  for (char piece[4096]; std::fgets(piece, sizeof piece, stream);) output.text += piece;
  output.succeeded = pclose(stream) == 0;
  return output;
}

}  // namespace bulkhead
