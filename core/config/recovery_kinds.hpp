// The parsers of the rows of the settings table that fill `RecoveryOptions`.
#pragma once

#include <csignal>

#include "core/config/setting_kinds.hpp"

namespace bulkhead::setting_kind {

inline constexpr char without_spares_words[] = "error shrink";
inline constexpr char late_death_words[] = "error ignore";
inline constexpr char memory_words[] = "copies parity none";
inline constexpr char resume_words[] = "unfinished always";
inline constexpr char no_word[] = "", auto_word[] = "auto", all_word[] = "all";
inline constexpr char newest_word[] = "newest";

template <auto field>
std::string kit_text(std::string_view value, Settings& into) {
  into.recovery.*field = trimmed(value);
  return "";
}

template <auto field, const char* words>
std::string kit_choice(std::string_view value, Settings& into) {
  return store_choice(into.recovery.*field, words, value);
}

// `word` stands for `RecoveryOptions::automatic`.
template <auto field, std::int64_t least, std::int64_t most, const char* word = no_word>
std::string kit_integer(std::string_view value, Settings& into) {
  auto number = parse_integer(value);
  if (number && (*number < least || *number > most)) number.reset();
  if (*word && lowered(value) == word) number = RecoveryOptions::automatic;
  const std::string remedy = " Give a whole number from " + std::to_string(least) +
                             (most < INT32_MAX ? " to " + std::to_string(most) : " up") +
                             (*word ? ", or " : "") + word + ".";
  return store(into.recovery.*field, number, value, remedy.c_str());
}

inline std::string commit_interval(std::string_view value, Settings& into) {
  return store(into.recovery.commit_interval,
               lowered(value) == auto_word ? RecoveryOptions::automatic : parse_duration(value),
               value, " Give a time such as 10min or 0, or auto.");
}

inline std::string time_between_failures(std::string_view value, Settings& into) {
  const auto time = parse_duration(value);
  return store(into.recovery.time_between_failures, time == 0 ? std::nullopt : time, value,
               " Give a time above 0, such as 12h.");
}

inline std::string disk_signal(std::string_view value, Settings& into) {
  constexpr int numbers[] = {0, SIGUSR1, SIGUSR2, SIGTERM, SIGINT, SIGHUP, SIGURG, SIGXCPU};
  const std::string name = lowered(value);
  int index = 0;
  std::string complaint = store_choice(index, "none usr1 usr2 term int hup urg xcpu",
                                       name.starts_with("sig") ? name.substr(3) : name);
  into.recovery.disk_signal = numbers[index];
  return complaint;
}

}  // namespace bulkhead::setting_kind
