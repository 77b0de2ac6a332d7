#include "tools/launcher/options.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/config/attempt.hpp"
#include "core/config/words.hpp"
#include "tools/launcher/binding.hpp"
#include "tools/launcher/config_file.hpp"
#include "tools/launcher/soft_counts.hpp"

namespace bulkhead {
namespace {

// One flag as it was typed.
struct Use {
  Options& options;
  std::string flag;
  std::vector<std::string> values = {};

  Program& program() const { return options.programs.back(); }

  [[noreturn]] void refuse(const std::string& remedy) const {
    throw Refusal{flag + " cannot be " + in_quotes(values[0]) + "." + remedy};
  }

  int count(std::string_view text, int least = 1, int most = most_ranks) const {
    const auto number = parse_integer(text);
    if (!number || *number < least || *number > most) {
      refuse(" Give a number from " + std::to_string(least) + " to " + std::to_string(most) + ".");
    }
    return static_cast<int>(*number);
  }

  const std::string& file() const {
    if (trimmed(values[0]).empty()) refuse(" Give a file's name.");
    return values[0];
  }

  Nanoseconds time() const {
    const auto time = parse_duration(values[0]);
    if (!time) refuse(" Give a time such as 90s or 10min.");
    return *time;
  }

  int choice(std::string_view word, const Words& choices) const {
    const auto found = std::find(choices.begin(), choices.end(), lowered(word));
    if (found == choices.end()) refuse(advice(word, choices));
    return static_cast<int>(found - choices.begin());
  }

  void set_variable(Environment& environment, const std::string& name,
                    const std::string& value) const {
    if (name.empty() || name.find('=') != std::string::npos) refuse(" Give a variable's name.");
    environment[name] = value;
  }
};

void ignore_flag(Use& use) {
  std::string text = use.flag;
  for (const std::string& value : use.values) text += " " + value;
  use.options.ignored_flags.push_back(in_quotes(text));
}

void already_so(Use& /*use*/) {}

void export_variable(Use& use) {
  const std::string& text = use.values[0];
  const std::size_t equals = text.find('=');
  const std::string name = text.substr(0, equals);
  if (equals == std::string::npos && !name.empty() && !std::getenv(name.c_str())) return;
  use.set_variable(
      use.options.programs.size() == 1 ? use.options.environment : use.program().environment, name,
      equals == std::string::npos ? environment_value(name.c_str()) : text.substr(equals + 1));
}

void export_list(Use& use, Environment& environment) {
  for (const std::string_view word : split(use.values[0], ",")) {
    const std::string name(word);
    if (const char* value = std::getenv(name.c_str())) use.set_variable(environment, name, value);
  }
}

void add_injection(Use& use) {
  std::string& all = use.options.environment["BULKHEAD_INJECT"];
  all += (all.empty() ? "" : ";") + use.values[0];
}

void set_report(Use& use) { use.options.environment["BULKHEAD_REPORT"] = use.file(); }

void set_config_file(Use& use) {
  if (!use.options.config_file.empty())
    throw Refusal{"a job can have only one configuration file."};
  use.options.config_file = use.file();
}

void set_soft_counts(Use& use) {
  use.program().soft_counts = parse_soft_counts(use.values[0]);
  if (use.program().soft_counts.empty()) use.refuse(" Give numbers of ranks, as in 2,4:16:4.");
}

// MPICH has two words for it too.
void set_universe_size(Use& use) {
  const std::string word = lowered(use.values[0]);
  if (word == "infinite") return ignore_flag(use);
  use.options.universe_size = word == "system" ? 0 : use.count(word);
}

OutputPattern output_pattern(const Use& use) {
  if (const auto field = unknown_field_in(use.file())) {
    use.refuse(" It has " + in_quotes(*field) + ", but the fields are %r, %g, %h, %t and %%.");
  }
  return {use.file()};
}

// Open MPI's DIR[:nocopy,nojobid], and its layout.
void set_output_folder(Use& use) {
  std::string folder = use.file();
  const std::size_t colon = folder.rfind(':');
  const std::string tail =
      colon == folder.npos || colon == 0 ? "" : lowered(folder.substr(colon + 1));
  const Words words = split(tail, ",");
  const auto no_copy = std::ranges::count(words, "nocopy");
  const auto no_job = std::ranges::count(words, "nojobid");
  // Any other colon is part of the name.
  if (!words.empty() && no_copy + no_job == std::ssize(words)) folder.resize(colon);
  const bool has_words = folder != use.file();
  const std::string start =
      as_literal_pattern(folder) + (has_words && no_job > 0 ? "" : "/%G") + "/rank.%R/";
  const bool is_copy = !has_words || no_copy == 0;
  use.options.output_files = {start + "stdout", is_copy};
  use.options.error_files = {start + "stderr", is_copy};
}

void set_hang_timeout(Use& use) {
  const Nanoseconds time = lowered(use.values[0]) == "off" ? 0 : use.time();
  // The ranks look at themselves ten times a second.
  if (time > 0 && time < second / 2) use.refuse(" Give at least 500ms, or off.");
  use.options.hang_timeout = time;
}

void set_requeue_margin(Use& use) {
  if (use.time() < second) use.refuse(" Give at least 1s.");
  use.options.requeue_margin = use.time();
}

Binding binding_named(const Use& use, std::string_view word) {
  return static_cast<Binding>(use.choice(word == "socket" ? "package" : word,
                                         {"auto", "none", "hwthread", "core", "numa", "package"}));
}

// MPICH's OBJECT[:COUNT] and Open MPI's OBJECT[:MODIFIER].
void set_binding(Use& use) {
  const std::string text = lowered(use.values[0]);
  const std::string word = text.substr(0, text.find(':'));
  if (word.ends_with("cache") || word == "board") return ignore_flag(use);
  const Binding binding = use.options.binding = binding_named(use, word);
  for (const std::string_view part : split(std::string_view(text).substr(word.size()), ":,")) {
    if (parse_integer(part) && (binding == Binding::core || binding == Binding::hwthread)) {
      use.options.cores_per_rank = use.count(part);
    } else if (part != "1" && part != "overload-allowed" && part != "if-supported") {
      use.options.ignored_flags.push_back(in_quotes(":" + std::string(part)) + " of " + use.flag);
    }
  }
}

// The other hosts are taken to be like this one.
void set_ranks_per(Use& use, std::string_view count, std::string_view object) {
  std::int64_t ranks = use.count(count);
  if (object != "node") {
    use.choice(object, {"node", "package", "socket", "numa", "core", "hwthread"});
    ranks *= objects_here(binding_named(use, object));
  }
  use.options.ranks_per_node = use.count(std::to_string(ranks));
}

// MPICH's names for a launcher are accepted too.
void set_launcher(Use& use) {
  const std::string word = lowered(use.values[0]);
  if (word == "ssh" || word == "rsh") return ignore_flag(use);
  const std::string own = word == "fork" ? "local" : word == "slurm" ? "srun" : word;
  use.options.launcher =
      static_cast<Launcher>(use.choice(own, {"auto", "local", "srun", "prterun"}));
}

// Open MPI's OBJECT[:PE=n][:MODIFIER], ppr:N:OBJECT and rankfile:file=FILE.
void set_mapping(Use& use) {
  const std::string text = lowered(use.values[0]);
  if (text.starts_with("rankfile")) {
    constexpr std::string_view start = "rankfile:file=";
    if (!text.starts_with(start) || text == start) use.refuse(" Give rankfile:file=FILE.");
    use.options.rank_file = trimmed(use.values[0]).substr(start.size());
    return;
  }
  const Words parts = split(text, ":");
  bool understood = true;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i] == "ppr" && i + 2 < parts.size()) {
      set_ranks_per(use, parts[i + 1], parts[i + 2]);
      i += 2;
    } else if (parts[i] == "ppr") {
      use.refuse(" Give ppr:N:OBJECT, as in ppr:4:node.");
    } else if (parts[i] == "node") {
      use.options.by_node = true;
    } else if (parts[i].starts_with("pe=")) {
      use.options.cores_per_rank = use.count(parts[i].substr(3));
    } else if (parts[i] != "slot" && parts[i] != "core" && parts[i] != "oversubscribe") {
      understood = false;
    }
  }
  if (!understood) ignore_flag(use);
}

std::string help_text();

struct Flag {
  std::string_view names;   // Without dashes: one or two are accepted alike.
  std::string_view values;  // One word for each.
  void (*apply)(Use&);
  std::string_view help = {};  // Empty for those that are only here for other MPIs' scripts.
};

constexpr Flag flags[] = {
    {"n np c", "N", [](Use& u) { u.program().ranks = u.count(u.values[0]); },
     "start N ranks of the program"},
    {"soft", "A:B:STEP,...", set_soft_counts, "start the most ranks in this list that fit"},
    {"configfile app", "FILE", set_config_file, "run the programs in FILE, one to a line"},
    {"x", "NAME[=VALUE]", export_variable, "set or pass on an environment variable"},
    {"env", "NAME VALUE",
     [](Use& u) { u.set_variable(u.program().environment, u.values[0], u.values[1]); },
     "set a variable for this program only"},
    {"wdir wd", "DIR", [](Use& u) { u.program().directory = u.values[0]; },
     "run this program in DIR"},
    {"path", "DIR:...", [](Use& u) { u.program().search_path = u.values[0]; },
     "look for this program there first"},
    {"usize", "N", set_universe_size, "the value of MPI_UNIVERSE_SIZE"},
    {"tag-output l prepend-rank", "", [](Use& u) { u.options.tag_output = true; },
     "begin each line of output with its rank"},
    {"output-filename", "DIR", set_output_folder, "copy each rank's output to files below DIR"},
    {"outfile-pattern", "PATTERN", [](Use& u) { u.options.output_files = output_pattern(u); },
     "send standard output to files, as in out.%r"},
    {"errfile-pattern", "PATTERN", [](Use& u) { u.options.error_files = output_pattern(u); },
     "the same for standard error"},
    {"stdin", "0|none",
     [](Use& u) {
       u.options.forwards_input = u.choice(u.values[0], {"0", "none"}) == 0;
     },
     "who reads standard input"},
    {"timeout", "TIME", [](Use& u) { u.options.timeout = u.time(); },
     "then say what each rank waits for, and end the job"},
    {"hang-timeout", "TIME", set_hang_timeout,
     "end the attempt when no rank has made progress in MPI for so long"},
    {"restarts", "N", [](Use& u) { u.options.restarts = u.count(u.values[0], 0, most_restarts); },
     "start the job again after a death, a lost node or a hang, up to N times"},
    {"spares", "N", [](Use& u) { u.options.spares = u.count(u.values[0], 0); },
     "start N more ranks, which wait outside MPI_COMM_WORLD to replace dead ones"},
    {"spare-nodes", "K", [](Use& u) { u.options.spare_nodes = u.count(u.values[0], 0); },
     "hold K nodes back, for the spares and to replace lost nodes at a restart"},
    {"min-ranks", "N", [](Use& u) { u.options.min_ranks = u.count(u.values[0]); },
     "with no spare node left, restart with fewer ranks, down to N"},
    {"requeue", "", [](Use& u) { u.options.requeues = true; },
     "put the Slurm job back in the queue when its time or its nodes run out"},
    {"requeue-margin", "TIME", set_requeue_margin, "how long before the time limit to do so"},
    {"inject", "SPEC", add_injection, "inject failures, as in kill:rank=2,after=1s"},
    {"report", "FILE", set_report, "write who died, and how long recovery took, as JSON"},
    {"on-failure", "auto|continue|abort",
     [](Use& u) { u.options.environment["BULKHEAD_ON_FAILURE"] = u.values[0]; },
     "whether the job outlives a death"},
    {"failure-timeout", "TIME",
     [](Use& u) { u.options.environment["BULKHEAD_FAILURE_TIMEOUT"] = u.values[0]; },
     "silence after which a rank counts as failed"},
    {"initial-errhandler", "NAME",
     [](Use& u) { u.options.environment["BULKHEAD_INITIAL_ERRHANDLER"] = u.values[0]; },
     "mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return"},
    {"transports", "LIST",
     [](Use& u) { u.options.environment["BULKHEAD_TRANSPORTS"] = u.values[0]; },
     "allow only these of shm, ucx, ofi and tcp"},
    {"bind-to", "WHAT", set_binding, "auto, none, hwthread, core, numa or package"},
    {"cpus-per-rank cpus-per-proc", "N",
     [](Use& u) { u.options.cores_per_rank = u.count(u.values[0]); }, "bind each rank to N cores"},
    {"report-bindings", "", [](Use& u) { u.options.report_bindings = true; },
     "print each rank's CPUs"},
    {"host hosts H", "HOST[:N],...", [](Use& u) { add_hosts(u.program().hosts, u.values[0]); },
     "run on these hosts"},
    {"hostfile machinefile f", "FILE",
     [](Use& u) { add_host_file(u.program().hosts, u.values[0]); }, "run on the hosts in FILE"},
    {"rankfile rf", "FILE", [](Use& u) { u.options.rank_file = u.file(); },
     "take each rank's host and cores from FILE"},
    {"ppn npernode N perhost", "N", [](Use& u) { u.options.ranks_per_node = u.count(u.values[0]); },
     "put N ranks on each host"},
    {"map-by", "slot|node", set_mapping, "fill each host in turn, or deal ranks round the hosts"},
    {"launcher", "NAME", set_launcher, "auto, local, srun or prterun"},
    {"launcher-arg", "WORD", [](Use& u) { u.options.launcher_arguments.push_back(u.values[0]); },
     "pass one more word to srun or prterun"},
    {"dry-run", "", [](Use& u) { u.options.dry_run = true; },
     "say where the ranks would run, and start nothing"},
    {"mpich-abi", "", [](Use& u) { u.options.front_end = &mpich_front_end; },
     "preload the front end for programs of MPICH or Intel MPI"},
    {"ompi-abi", "", [](Use& u) { u.options.front_end = &ompi_front_end; },
     "preload the front end for programs of Open MPI"},
    {"quiet q", "", [](Use& u) { u.options.quiet = true; }, "leave out notes"},
    {"version V", "",
     [](Use& u) { u.options.answer = "mpiexec (Bulkhead) " BULKHEAD_VERSION "\n"; },
     "print the version"},
    {"help h", "", [](Use& u) { u.options.answer = help_text(); }, "print this text"},

    {"genv", "NAME VALUE",
     [](Use& u) { u.set_variable(u.options.environment, u.values[0], u.values[1]); }},
    {"npersocket", "N", [](Use& u) { set_ranks_per(u, u.values[0], "package"); }},
    {"pernode", "", [](Use& u) { u.options.ranks_per_node = 1; }},
    {"genvlist", "NAMES", [](Use& u) { export_list(u, u.options.environment); }},
    {"envlist", "NAMES", [](Use& u) { export_list(u, u.program().environment); }},
    {"oversubscribe allow-run-as-root disable-auto-cleanup enable-recovery genvall envall", "",
     already_so},
    {"with-ft", "MODE",
     [](Use& u) {
       if (lowered(u.values[0]) == "no") u.options.environment["BULKHEAD_ON_FAILURE"] = "abort";
     }},
    {"mca gmca omca prtemca pmixmca", "NAME VALUE", ignore_flag},
    {"arch file memory-alloc-kinds", "VALUE", ignore_flag},
    {"rank-by prefix tune bootstrap iface rmk launcher-exec", "VALUE", ignore_flag},
    {"use-hwthread-cpus nooversubscribe display-map display-allocation print-all-exitcodes verbose "
     "v",
     "", ignore_flag},
};

std::string dashed(std::string_view name) {
  return (name.size() == 1 ? "-" : "--") + std::string(name);
}

std::string help_text() {
  std::string text =
      "Usage: mpiexec [FLAGS] PROGRAM [ARGUMENTS] [: [FLAGS] PROGRAM [ARGUMENTS]]...\n\n"
      "Starts a job that outlives its processes. Flags take one dash or two.\n\n";
  for (const Flag& flag : flags) {
    if (flag.help.empty()) continue;
    std::string usage = "  " + dashed(split(flag.names, " ")[0]) + " " + std::string(flag.values);
    usage.resize(std::max<std::size_t>(usage.size() + 1, 31), ' ');
    text += usage + std::string(flag.help) + "\n";
  }
  return text + "\nbulkhead-info lists the settings, which are environment variables.\n";
}

const Flag& find_flag(std::string_view typed) {
  const std::string_view name = typed.substr(typed.starts_with("--") ? 2 : 1);
  std::vector<std::string> known;
  for (const Flag& flag : flags) {
    for (const std::string_view candidate : split(flag.names, " ")) {
      if (candidate == name) return flag;
      known.push_back(dashed(candidate));
    }
  }
  const std::string hint = suggestion(typed, Words(known.begin(), known.end()));
  throw Refusal{"there is no flag " + in_quotes(typed) + "." +
                (hint.empty() ? " mpiexec --help lists them." : hint)};
}

// Takes the flag and its values off the front of `words`.
void read_flag(Options& options, std::span<char* const>& words) {
  const auto take = [&] { return std::string(std::exchange(words, words.subspan(1)).front()); };
  Use use{options, take()};
  if (const std::size_t equals = use.flag.find('='); equals != std::string::npos) {
    use.values.push_back(use.flag.substr(equals + 1));
    use.flag.resize(equals);
  } else if (use.flag.starts_with("-n") && parse_integer(use.flag.substr(2))) {
    use.values.push_back(use.flag.substr(2));
    use.flag = "-n";
  }
  const Flag& flag = find_flag(use.flag);
  const std::size_t needed = split(flag.values, " ").size();
  if (use.values.size() > needed) throw Refusal{use.flag + " takes no value."};
  while (use.values.size() < needed) {
    if (words.empty()) throw Refusal{use.flag + " needs " + std::string(flag.values) + "."};
    use.values.push_back(take());
    // MPICH also takes -genv NAME=VALUE.
    const std::size_t equals = use.values[0].find('=');
    if (needed == 2 && use.values.size() == 1 && equals != std::string::npos) {
      use.values = {use.values[0].substr(0, equals), use.values[0].substr(equals + 1)};
    }
  }
  flag.apply(use);
}

// Reads flags and a command into the last program, and takes them off the front of `words`.
void read_program(Options& options, std::span<char* const>& words) {
  const auto next_is = [&](std::string_view word) { return !words.empty() && words[0] == word; };
  while (!words.empty() && words[0][0] == '-' && !next_is("--")) {
    read_flag(options, words);
    if (!options.answer.empty()) return;
  }
  if (next_is("--")) words = words.subspan(1);
  for (; !words.empty() && !next_is(":"); words = words.subspan(1)) {
    options.programs.back().arguments.emplace_back(words[0]);
  }
}

// What the command line says of a program holds for each of the file's that does not say otherwise.
void read_programs_from_file(Options& options) {
  options.hosts = std::exchange(options.programs.back().hosts, {});
  const Program common = options.programs.back();
  bool ends_in_flags = false;
  read_config_file(options.config_file, [&](const std::vector<std::string>& line) {
    const std::vector<char*> pointers = c_strings(line);
    for (std::span<char* const> words(pointers.data(), line.size()); !words.empty();) {
      read_program(options, words);
      // A line of flags alone goes with the next.
      ends_in_flags = options.programs.back().arguments.empty();
      if (!ends_in_flags) options.programs.push_back(common);
      if (!words.empty()) words = words.subspan(1);
    }
  });
  options.programs.pop_back();
  if (options.programs.empty()) {
    throw Refusal{config_file_title(options.config_file) + " names no program."};
  }
  if (ends_in_flags) {
    throw Refusal{config_file_title(options.config_file) + " has no program after its last flags."};
  }
}

}  // namespace

int Options::total_ranks() const {
  std::int64_t total = 0;
  for (const Program& program : programs) total += program.ranks;
  if (total > most_ranks) {
    throw Refusal{"a job can have at most " + std::to_string(most_ranks) + " ranks."};
  }
  return static_cast<int>(total);
}

void Options::set_for_all(const std::string& name, const std::string& value) {
  environment[name] = value;
  for (Program& program : programs) program.environment[name] = value;
}

Options parse_options(std::span<char* const> words) {
  Options options;
  for (;;) {
    options.programs.emplace_back();
    read_program(options, words);
    if (!options.answer.empty()) return options;
    if (!options.config_file.empty()) {
      if (!options.programs.front().arguments.empty() || !words.empty()) {
        throw Refusal{
            "name the programs in the configuration file or on the command line, not both."};
      }
      read_programs_from_file(options);
      return options;
    }
    if (options.programs.back().arguments.empty()) {
      throw Refusal{"no program to run. Try mpiexec -n 4 ./program, or mpiexec --help."};
    }
    if (words.empty()) return options;
    words = words.subspan(1);
  }
}

}  // namespace bulkhead
