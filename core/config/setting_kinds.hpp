// The parsers that rows of the settings table choose from. Each stores into the given field.
#pragma once

#include <algorithm>

#include "core/config/settings.hpp"
#include "core/config/words.hpp"

namespace bulkhead::setting_kind {

inline std::string refuse(std::string_view text, const std::string& remedy) {
  return "cannot be " + in_quotes(text) + "." + remedy;
}

template <class Field, class Value>
std::string store(Field& field, std::optional<Value> value, std::string_view text,
                  const char* remedy) {
  if (!value) return refuse(text, remedy);
  field = static_cast<Field>(*value);
  return "";
}

template <auto field>
std::string text(std::string_view value, Settings& into) {
  into.*field = trimmed(value);
  return "";
}

template <auto field>
std::string on_or_off(std::string_view value, Settings& into) {
  return store(into.*field, parse_switch(value), value, " Give on or off.");
}

// "off" is 0.
template <auto field>
std::string duration(std::string_view value, Settings& into) {
  return store(into.*field, lowered(value) == "off" ? 0 : parse_duration(value), value,
               " Give a time such as 2s or 500ms, or off.");
}

template <auto field>
std::string size(std::string_view value, Settings& into) {
  return store(into.*field, parse_size(value), value, " Give a size such as 64K or 1GiB.");
}

template <auto field, std::int64_t least, std::int64_t most>
std::string integer(std::string_view value, Settings& into) {
  const auto number = parse_integer(value);
  if (number && *number >= least && *number <= most) return store(into.*field, number, value, "");
  return refuse(value, " Give a whole number from " + std::to_string(least) + " to " +
                           std::to_string(most) + ".");
}

// Stores the word's position in `words`, a text such as "half strict off".
template <class Field>
std::string store_choice(Field& field, const char* words, std::string_view value) {
  const Words choices = split(words, " ");
  const auto found = std::find(choices.begin(), choices.end(), lowered(value));
  if (found == choices.end()) return refuse(value, advice(value, choices));
  field = static_cast<Field>(found - choices.begin());
  return "";
}

template <auto field, const char* words>
std::string choice(std::string_view value, Settings& into) {
  return store_choice(into.*field, words, value);
}

}  // namespace bulkhead::setting_kind
