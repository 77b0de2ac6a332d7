#!/usr/bin/env python3
"""Summarises the report of `mpiexec --report`, or turns it into a trace or a timeline."""

import argparse
import html
import json
import math
import shutil
import sys
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Iterator

Record = dict[str, Any]
Name = tuple[int, int]  # A job's id, and a rank in it.

FORMAT, VERSION, JOURNAL_VERSION = "bulkhead-report", 1, 1
# The numbers of each kind of line, the time included, and its texts.
FIELDS = {"journal": (2, 0), "started": (4, 1), "phase": (2, 1), "noticed": (4, 0),
          "injected": (1, 1), "finalizing": (1, 0), "died": (4, 2), "ending": (1, 1),
          "argument": (1, 1), "exit": (2, 0)}
COLOURS = {"revoke": "#cc79a7", "agree": "#e69f00", "shrink": "#56b4e9", "spawn": "#7b52ab",
           "repair": "#0060a0", "restore": "#009e73"}


def read_lines(path: Path) -> Iterator[tuple[str, list[Any]]]:
    """Leaves out what a death or a full disk has cut short."""
    for line in path.read_bytes().decode(errors="replace").split("\n")[:-1]:
        kind, *fields = line.split("\t")
        numbers, texts = FIELDS.get(kind, (0, -1))
        if len(fields) != numbers + texts or not all(map(str.isdecimal, fields[:numbers])):
            continue
        if kind == "journal" and int(fields[1]) != JOURNAL_VERSION:
            raise ValueError(f"{path} is a journal of version {fields[1]}")
        yield kind, [*map(int, fields[:numbers]), *fields[numbers:]]


class Journal:
    """What all processes wrote. Times are nanoseconds since 1970."""

    def __init__(self, folder: Path) -> None:
        self.processes: dict[Name, Record] = {}
        self.job: Record = {"command": [], "exit_status": None, "ended_because": None}
        times: list[int] = []
        for path in sorted(folder.iterdir()):
            own: Record = {"phases": []}
            for kind, fields in read_lines(path):
                times.append(fields[0])
                if kind == "started":
                    own = self.process(fields[1], fields[2])
                self.take(own, kind, *fields)
        if not times:
            raise ValueError(f"{folder} holds no journal")
        self.start, self.end = min(times), max(times)
        firsts = sorted(self.processes, key=lambda name: self.processes[name].get("started", 2**63))
        self.jobs = {job: n for n, job in enumerate(dict.fromkeys(job for job, _ in firsts))}

    def process(self, job: int, rank: int) -> Record:
        return self.processes.setdefault((job, rank), {"phases": [], "notices": []})

    def job_lacking(self, rank: int) -> int:
        """mpiexec learns a job's id only when one of its ranks starts, maybe after this death."""
        starts = [(p["started"], job) for (job, _), p in self.processes.items() if "started" in p]
        first = min(starts)[1] if starts else 0
        return 0 if "started" in self.processes.get((first, rank), {}) else first

    def take(self, own: Record, kind: str, time: int, *rest: Any) -> None:
        if kind == "started":
            own.update(started=time, pid=rest[2], host=rest[3], name=rest[:2])
        elif kind == "phase":
            own["phases"].append((time - rest[0], time, rest[1]))
        elif kind == "noticed" and "name" in own:
            self.process(*rest[:2])["notices"].append((time, own["name"], rest[2]))
        elif kind == "injected":
            own.update(injected=time, injection=rest[0])
        elif kind == "finalizing":
            own["finalizing"] = time
        elif kind == "died":
            dead = self.process(rest[0] or self.job_lacking(rest[1]), rest[1])
            dead.update(reaped=time, pid=rest[2], cause=rest[4])
            dead.setdefault("host", rest[3])
        elif kind == "argument":
            self.job["command"].append(rest[0])
        elif kind == "ending":
            self.job["ended_because"] = rest[0] or None
        elif kind == "exit":
            self.job["exit_status"] = rest[0]

    def seconds(self, time: int) -> float:
        return (time - self.start) / 1e9

    def identity(self, name: Name) -> Record:
        return {"job": self.jobs[name[0]], "rank": name[1]}

    def death(self, process: Record) -> Record:
        notices = sorted(process["notices"])
        signs = [(process.get("injected"), "injection"), (process.get("reaped"), "launcher"),
                 (notices[0][0] if notices else None, "notice")]
        time, source = min(sign for sign in signs if sign[0] is not None)
        seen = ("fell silent and was declared dead" if any(silent for *_, silent in notices)
                else "ended without finalizing")
        return {"cause": process.get("cause", seen), "injection": process.get("injection"),
                "time": self.seconds(time), "time_from": source,
                "noticed": [{**self.identity(by), "time": self.seconds(at)}
                            for at, by, _ in notices]}

    def phases(self, process: Record) -> list[Record]:
        """A spare sleeps in an agreement, which is no cost of recovery."""
        asleep = [(start, end) for start, end, name in process["phases"] if name == "standby"]
        return [{"name": name, "start": self.seconds(start), "seconds": (end - start) / 1e9}
                for start, end, name in sorted(process["phases"], key=lambda p: (p[0], -p[1]))
                if name != "agree" or not any(first <= end <= last for first, last in asleep)]

    def report(self) -> Record:
        processes: list[Record] = []
        deaths: list[Record] = []
        for name in sorted(self.processes, key=lambda name: (self.jobs[name[0]], name[1])):
            process = self.processes[name]
            who = {**self.identity(name), "host": process.get("host"), "pid": process.get("pid")}
            fate = "finalized" if "finalizing" in process else "unfinished"
            end = self.seconds(process.get("finalizing", self.end))
            if "reaped" in process or "injected" in process or process["notices"]:
                deaths.append({**who, **self.death(process)})
                fate, end = "died", deaths[-1]["time"]
            start = self.seconds(process["started"]) if "started" in process else end
            processes.append({**who, "start": start, "end": end, "fate": fate,
                              "phases": self.phases(process)})
        started = datetime.fromtimestamp(self.start / 1e9, timezone.utc)
        return {"format": FORMAT, "version": VERSION, "started": started.isoformat(),
                "seconds": self.seconds(self.end), **self.job,
                "deaths": sorted(deaths, key=lambda death: death["time"]),
                "phases": {name: totals(processes, name) for name in COLOURS},
                "processes": processes}


def totals(processes: list[Record], name: str) -> Record:
    times = [[phase["seconds"] for phase in process["phases"] if phase["name"] == name]
             for process in processes]
    return {"count": sum(map(len, times)),
            "longest_seconds": max((time for own in times for time in own), default=0),
            "slowest_rank_seconds": round(max(map(sum, times), default=0), 9)}


def label(who: Record) -> str:
    return f"rank {who['rank']}" + (f" of spawned job {who['job']}" if who["job"] else "")


def duration(seconds: float) -> str:
    return f"{seconds:.3f} s" if abs(seconds) >= 1 else f"{seconds * 1e3:.3f} ms"


def tables(report: Record) -> list[list[list[str]]]:
    """The deaths and the phases. The first row of each is its heading."""
    deaths = [["Died", "Host", "Cause", "At", "First noticed after", "Last noticed after"]]
    for death in report["deaths"]:
        delays = [duration(notice["time"] - death["time"]) for notice in death["noticed"]] or ["-"]
        cause = death["cause"] + (f", by {death['injection']}" if death["injection"] else "")
        deaths.append([label(death), death["host"] or "-", cause, duration(death["time"]),
                       delays[0], delays[-1]])
    phases = [["Phase", "Count", "Longest", "Sum at the slowest rank"]]
    phases += [[name, str(total["count"]), duration(total["longest_seconds"]),
                duration(total["slowest_rank_seconds"])]
               for name, total in report["phases"].items() if total["count"]]
    return [table for table in (deaths, phases) if len(table) > 1]


def headline(report: Record) -> str:
    status = report["exit_status"]
    ending = "" if status is None else f"; exit status {status}"
    return (f"{len(report['deaths'])} of {len(report['processes'])} processes died in "
            f"{duration(report['seconds'])}{ending}")


def summary(report: Record) -> str:
    lines = [headline(report)]
    for table in tables(report):
        widths = [max(map(len, column)) for column in zip(*table)]
        lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)]
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def nested_spans(process: Record) -> Iterator[tuple[int, str, int, int]]:
    """Track, name, start and end in nanoseconds. Perfetto needs a track's spans to nest, so one
    that only overlaps another goes on a further track."""
    spans = [("alive", process["start"], process["end"])] + [
        (phase["name"], phase["start"], phase["start"] + phase["seconds"])
        for phase in process["phases"]]
    open_ends: list[list[int]] = []
    for start, minus_end, name in sorted((round(start * 1e9), -round(end * 1e9), name)
                                         for name, start, end in spans):
        end = max(start, -minus_end)
        open_ends = [[other for other in ends if other > start] for ends in open_ends] + [[]]
        track = next(n for n, ends in enumerate(open_ends) if not ends or end <= ends[-1])
        open_ends[track].append(end)
        if not open_ends[-1]:
            open_ends.pop()
        yield track, name, start, end


def trace(report: Record) -> Record:
    """The Trace Event Format. Each rank is a process of the trace."""
    events: list[Record] = []
    lanes = {label(process): lane for lane, process in enumerate(report["processes"], 1)}

    def add(who: Record, kind: str, name: str, nanoseconds: float, track: int = 0,
            **more: Any) -> None:
        lane = lanes[label(who)]
        events.append({"ph": kind, "name": name, "pid": lane, "tid": lane + track * len(lanes),
                       "ts": round(nanoseconds) / 1e3, **more})

    for process in report["processes"]:
        add(process, "M", "process_name", 0,
            args={"name": f"{label(process)} on {process['host']}"})
        for track, name, start, end in nested_spans(process):
            add(process, "X", name, start, track, dur=(end - start) / 1e3)
    for death in report["deaths"]:
        add(death, "i", "died", death["time"] * 1e9, s="t", args={"cause": death["cause"]})
        for notice in death["noticed"]:
            add(notice, "i", f"noticed the death of {label(death)}", notice["time"] * 1e9, s="t")
    return {"traceEvents": events, "displayTimeUnit": "ms"}


STYLE = """
body { font: 14px/1.5 system-ui, sans-serif; margin: 2em auto; max-width: 80em; padding: 0 2em;
       color: #1c2128; background: #fff; overflow-wrap: break-word }
h2 { font-size: 1.1em; margin: 1.6em 0 .4em }
table { border-collapse: collapse; margin: 1em 0 }
th, td { text-align: left; padding: .2em 1.5em .2em 0; border-bottom: 1px solid #d8dce1 }
td:not(:nth-child(3)) { white-space: nowrap }
.row { display: grid; grid-template-columns: 15em 1fr; margin: 2px 0 }
.lane { position: relative; height: 22px; background: #fafbfc }
.lane * { position: absolute; top: 0; bottom: 0; min-width: 2px; white-space: nowrap }
.axis * { border-left: 1px solid #888; padding-left: 3px; font-size: 12px }
.key { display: inline-block; width: 1em; height: 1em; margin: 0 .3em -.15em 0 }
.key ~ .key { margin-left: 1.2em }
.alive { background: #dde2e8 }
.standby { background: repeating-linear-gradient(135deg, #dde2e8 0 3px, #fff 3px 6px) }
.lane .agree, .lane .shrink, .lane .revoke, .lane .spawn { top: 9px }
.lane .agree, .lane .shrink, .lane .revoke { z-index: 1 }
.died { background: #d1242f } .lane .died { min-width: 5px; z-index: 2 }
.noticed { background: #000 } .lane .noticed { bottom: 13px; z-index: 2 }
""" + "".join(f".{name} {{ background: {colour} }}\n" for name, colour in COLOURS.items())
MOST_CLOSE_UPS = 20


def chart(report: Record, first: float, last: float, origin: float) -> str:
    width = max(last - first, 1e-6)

    def mark(kind: str, start: float, seconds: float, tip: str, text: str = "") -> str:
        if start > last or start + seconds < first:
            return ""
        left, right = max(start, first) - first, min(start + seconds, last) - first
        return (f'<span class="{html.escape(kind)}" title="{html.escape(tip)}" style="left:'
                f'{left / width:.3%};width:{(right - left) / width:.3%}">{text}</span>')

    marks = {label(p): [mark("alive", p["start"], p["end"] - p["start"], f"on {p['host']}")]
             + [mark(phase["name"], phase["start"], phase["seconds"],
                     f"{phase['name']}: {duration(phase['seconds'])}") for phase in p["phases"]]
             for p in report["processes"]}
    for death in report["deaths"]:
        marks[label(death)].append(mark("died", death["time"], 0, death["cause"]))
        for notice in death["noticed"]:
            marks[label(notice)].append(
                mark("noticed", notice["time"], 0, f"noticed the death of {label(death)}"))
    power = 10 ** math.floor(math.log10(width / 8))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= width / 8)
    unit, scale = ("s", 1) if width >= 2 else ("ms", 1e3)
    ticks = "".join(mark("", origin + n * step, 0, "", f"{n * step * scale:g} {unit}")
                    for n in range(9) if origin + n * step < last - width / 25)
    return (f'<div class="row"><span></span><div class="lane axis">{ticks}</div></div>\n'
            + "".join(f'<div class="row">{html.escape(name)}<div class="lane">{"".join(own)}'
                      '</div></div>\n' for name, own in marks.items()))


def recoveries(report: Record) -> Iterator[tuple[float, float]]:
    """From a death to the end of the phases that follow it with no long pause."""
    moments = [(phase["start"], phase["start"] + phase["seconds"])
               for process in report["processes"] for phase in process["phases"]
               if phase["name"] != "standby"]
    moments.sort()
    last = -math.inf
    for death in report["deaths"]:
        if death["time"] <= last:
            continue
        first = death["time"]
        last = max([first, *(notice["time"] for notice in death["noticed"])])
        for start, end in moments:
            if start <= last + max(last - first, 0.02):
                last = max(last, end)
        yield first, last


def page(report: Record) -> str:
    parts = ['<!doctype html><html lang="en"><meta charset="utf-8"><title>Bulkhead report</title>',
             f"<style>{STYLE}</style><h1>{html.escape(headline(report))}</h1>",
             f"<p><code>{html.escape(' '.join(report['command']))}</code></p>",
             f"<p>Started {html.escape(report['started'])}. "
             f"{html.escape(report['ended_because'] or '')}</p>"]
    for table in tables(report):
        rows = ("<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
                for tag, row in zip(["th"] + ["td"] * len(table), table))
        parts.append(f"<table>{''.join(rows)}</table>")
    parts += ["<h2>The whole job</h2><p>",
              *(f'<span class="key {name}"></span>{name}'
                for name in ["alive", "standby", "died", "noticed", *COLOURS]),
              "</p>", chart(report, 0, report["seconds"], 0)]
    for _, (first, last) in zip(range(MOST_CLOSE_UPS), recoveries(report)):
        margin = max(last - first, 1e-4) / 25
        parts += [f"<h2>From the death at {duration(first)}</h2>",
                  chart(report, first - margin, last + margin, first)]
    return "\n".join(parts) + "\n"


def load(path: Path) -> Record:
    report = json.loads(path.read_bytes())
    if not isinstance(report, dict) or report.get("format") != FORMAT:
        raise ValueError("it is not a report of Bulkhead's")
    if report["version"] != VERSION:
        raise ValueError(f"it has version {report['version']!r}, and this tool reads {VERSION}")
    return report


def main() -> None:
    parser = argparse.ArgumentParser(prog="bulkhead-report", description=__doc__)
    parser.add_argument("report", type=Path, metavar="REPORT")
    parser.add_argument("--trace", type=Path, metavar="FILE", help="write a trace for Perfetto")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a timeline")
    parser.add_argument("--collect", type=Path, metavar="JOURNAL",
                        help="first write REPORT from this journal folder, and remove the folder")
    options = parser.parse_args()
    try:
        if options.collect:
            if ".journal-" not in options.collect.name:
                raise ValueError(f"{options.collect} is not named like a journal")
            text = json.dumps(Journal(options.collect).report(), indent=1)
            options.report.write_text(text + "\n")
            shutil.rmtree(options.collect, ignore_errors=True)
        report = load(options.report)
        if options.trace:
            options.trace.write_text(json.dumps(trace(report)) + "\n")
        if options.html:
            options.html.write_text(page(report), encoding="utf-8", errors="replace")
        if not (options.collect or options.trace or options.html):
            print(summary(report))
    except (OSError, ValueError) as error:
        sys.exit(f"bulkhead-report: {options.report}: {error}")
    except (KeyError, TypeError, AttributeError) as error:
        sys.exit(f"bulkhead-report: {options.report}: it is damaged ({error!r})")


if __name__ == "__main__":
    main()
