"""Reads the cases' truths, and compares a report with one. cases/README.md explains the keys."""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Table = dict[str, Any]

CASES_FOLDER = Path(__file__).resolve().parent / "cases"
MIB = 1 << 20
NOISE_MIB = 16
RETENTION = "allocator-retention"
VERDICTS = {"healthy": ("steady", "retained"), "not-growing": ("steady", "retained", "too-short")}

RUN_KEYS = {"job", "arguments", "environment", "own_dev_shm", "limit", "gpu", "python", "requires"}
UPGRADE_KEYS = {"fixed_python": "python", "fixed_requires": "requires"}
EXIT_KEYS = {"fails", "out_of_memory"}
PEAK_KEYS = {"mib", "roles", "holders", "modules", "line", "refused", "advice", "known"}
REPORT_KEYS = {"verdict", "findings", "notes", "noise_mib", "most_retained_mib", "printed", "warns"}
SIZE_KEYS = {"mib", "mib_per_step", "mib_at_a_time"}
PLACE_KEYS = {"site", "file", "source", "frame", "holder", "holder_ends", "holder_is"}
ENTRY_KEYS = (
    {"cause", "evidence", "advice", "package", "known", "operations"} | SIZE_KEYS | PLACE_KEYS
)


@dataclass(frozen=True)
class Case:
    """One run of a job, and what is true of it."""

    name: str  # Such as "causes/cycles", or "causes/cycles-fixed" for the repaired run.
    job: Path  # A Python or C# file, or the folder of a C# project.
    truth: Table

    @property
    def source(self) -> str:
        return (self.job / "Program.cs" if self.job.is_dir() else self.job).read_text()


def read_set(folder: Path) -> Iterator[Case]:
    truths = tomllib.loads((folder / "cases.toml").read_text())
    defaults = truths.pop("defaults", {})
    for name, own in truths.items():
        truth = defaults | own
        # A misspelt key would be a check that never runs.
        unknown = truth.keys() - RUN_KEYS - EXIT_KEYS - REPORT_KEYS - {"peak", "source"}
        unknown -= UPGRADE_KEYS.keys()
        unknown |= truth.get("peak", {}).keys() - PEAK_KEYS
        for entry in truth.get("findings", []) + truth.get("notes", []):
            unknown |= entry.keys() - ENTRY_KEYS
        if unknown:
            raise ValueError(f"{folder.name}/{name} has unknown keys: {sorted(unknown)}")
        job = folder / truth.get("job", name)
        case = Case(f"{folder.name}/{name}", job if job.exists() else job.with_suffix(".py"), truth)
        yield case
        run = defaults | {key: truth[key] for key in RUN_KEYS & truth.keys()}
        if "--fixed" in case.source or "FIXED" in case.source:
            fixed = run | {"arguments": ["--fixed"], "verdict": "healthy"}
            yield replace(case, name=f"{case.name}-fixed", truth=fixed)
        if upgrade := {UPGRADE_KEYS[key]: truth[key] for key in UPGRADE_KEYS.keys() & truth.keys()}:
            upgraded = run | upgrade | {"verdict": "not-growing"}
            yield replace(case, name=f"{case.name}-upgraded", truth=upgraded)


CASES = {
    case.name: case
    for truths in sorted(CASES_FOLDER.glob("*/cases.toml"))
    for case in read_set(truths.parent)
}


def site_line(entry: Table, source: str) -> str:
    """The text of the job's line that an entry names, or nothing."""
    site, lines = entry["site"] or {}, source.splitlines()
    number = site.get("line") or 0
    in_job = str(site.get("file")).endswith(("/job.py", "/job.cs")) and 0 < number <= len(lines)
    return lines[number - 1].strip() if in_job else ""


def wrong_sizes(truth: Table, entry: Table) -> Iterator[str]:
    per, steps = entry["per"], entry["steps"]
    sizes = {
        "mib": entry["bytes"],
        "mib_per_step": per["bytes"] if per and per["name"] == "step" else math.nan,
        "mib_at_a_time": steps["bytes"] if steps else math.nan,
    }
    for key, size in sizes.items():
        if key in truth and not truth[key][0] <= size / MIB <= truth[key][1]:
            yield f"{key} is {size / MIB:.4g}, not in {truth[key]}"


def wrong_place(truth: Table, entry: Table, source: str) -> Iterator[str]:
    line, holder = site_line(entry, source), entry["holder"] or ""
    if "site" in truth and not any(text in line for text in truth["site"]):
        yield f"site is {entry['site']}, not the line with {truth['site']}"
    site = entry["site"] or {}
    if "file" in truth and site.get("file") != truth["file"]:
        yield f"file is {site.get('file')}, not {truth['file']}"
    if "source" in truth and truth["source"] not in site.get("source", ""):
        yield f"source is {site.get('source')!r}, not a cell's line with {truth['source']!r}"
    functions = [frame["function"] for frame in entry["stack"]]
    if "frame" in truth and not any(truth["frame"] in function for function in functions):
        yield f"stack has no frame {truth['frame']}"
    # A holder that merely quotes the line would contain the variable's name too.
    if "holder" in truth and (truth["holder"] not in holder or (line and line in holder)):
        yield f"holder is {holder!r}, not a path with {truth['holder']!r}"
    if "holder_ends" in truth and not holder.endswith(tuple(truth["holder_ends"])):
        yield f"holder is {holder!r}, not a path that ends with one of {truth['holder_ends']}"
    if "holder_is" in truth and holder != truth["holder_is"]:
        yield f"holder is {holder!r}, not {truth['holder_is']!r}"
    if not entry["pids"]:
        yield "pids is empty"


def wrong_explanation(truth: Table, entry: Table) -> Iterator[str]:
    causes = truth["cause"] if isinstance(truth["cause"], list) else [truth["cause"]]
    if entry["cause"] not in causes:
        yield f"cause is {entry['cause']}, not {' or '.join(causes)}"
    if not entry["evidence"] or truth.get("evidence", "") not in entry["evidence"]:
        yield f"evidence lacks {truth.get('evidence', 'any text')!r}"
    if not entry["advice"] or not any(
        text in entry["advice"] for text in truth.get("advice", [""])
    ):
        yield f"advice lacks {truth.get('advice', 'any text')!r}"
    if "operations" in truth and sorted(entry["operations"]) != sorted(truth["operations"]):
        yield f"operations are {entry['operations']}, not {truth['operations']}"
    package = entry["package"] or {}
    for key, field in {"package": "name", "known": "known_fault"}.items():
        if key in truth and (package.get(field) or "") != truth[key]:
            yield f"{key} is {package.get(field)}, not {truth[key]!r}"


def wrong_entry(truth: Table, entry: Table, source: str) -> list[str]:
    return [
        *wrong_explanation(truth, entry),
        *wrong_sizes(truth, entry),
        *wrong_place(truth, entry, source),
    ]


def wrong_entries(case: Case, report: Table) -> Iterator[str]:
    """Each true entry claims the reported one that fits it best. Findings left over are wrong."""
    unclaimed = {key: list(report[key]) for key in ("findings", "notes")}
    for key, entries in unclaimed.items():
        for truth in case.truth.get(key, []):
            if not entries:
                yield f"{key} lacks {truth['cause']}"
                continue
            errors = [wrong_entry(truth, entry, case.source) for entry in entries]
            best = min(errors, key=len)
            del entries[errors.index(best)]
            yield from best
    noise = case.truth.get("noise_mib", NOISE_MIB) * MIB
    for extra in unclaimed["findings"]:
        if extra["cause"] != RETENTION and extra["bytes"] >= noise:
            yield f"extra finding: {extra['cause']}, {extra['bytes'] // MIB} MiB"


def wrong_peak(truth: Table, peak: Table, source: str) -> Iterator[str]:
    if sum(peak["roles"].values()) != peak["bytes"]:
        yield "roles do not add up"
    sizes = [("mib", peak["bytes"], truth.get("mib", [0, math.inf]))]
    sizes += [(role, peak["roles"][role], mib) for role, mib in truth.get("roles", {}).items()]
    for key in ("holder", "module"):
        for text, mib in truth.get(f"{key}s", {}).items():
            rows = [row for row in peak[f"{key}s"] if text in row[key]]
            sizes.append((text, sum(row["bytes"] for row in rows), mib))
    for name, size, (low, high) in sizes:
        if not low <= size / MIB <= high:
            yield f"{name} is {size / MIB:.4g} at the peak, not in {[low, high]}"
    for key, row in {"line": next(iter(peak["lines"]), None), "refused": peak["refused"]}.items():
        if key in truth and not (row and truth[key] in site_line(row, source)):
            yield f"{key} is {row} at the peak, not the line with {truth[key]!r}"
    if not any(text in peak["advice"] for text in truth.get("advice", [""])):
        yield f"advice for the peak lacks {truth['advice']}"
    if "known" in truth and truth["known"] not in [one["kind"] for one in peak["remedies"]]:
        yield f"remedies for the peak lack {truth['known']}"


def wrong_overall(truth: Table, report: Table) -> Iterator[str]:
    verdict = truth.get("verdict")
    if verdict and report["verdict"] not in VERDICTS.get(verdict, (verdict,)):
        yield f"verdict is {report['verdict']}, not {verdict}"
    ending = report["exit"]["code"] != 0, report["exit"]["out_of_memory"]
    if ending != (truth.get("fails", False), truth.get("out_of_memory", False)):
        yield f"exit is {report['exit']}"
    if "warns" in truth and bool(report["warnings"]) != truth["warns"]:
        yield f"warnings are {[(one['cause'], one['site']) for one in report['warnings']]}"
    total, parts = report["ledger"]["total"], report["ledger"]["parts"]
    if total <= 0 or sum(parts.values()) != total:
        yield "ledger does not add up"
    if abs(parts["unexplained"]) > max(total / 10, NOISE_MIB * MIB):
        yield f"unexplained is {parts['unexplained'] // MIB} of {total // MIB} MiB"
    retained = sum(entry["bytes"] for entry in report["findings"] if entry["cause"] == RETENTION)
    if retained / MIB > truth.get("most_retained_mib", math.inf):
        yield f"retention of {retained // MIB} MiB is not there"
    for entry in report["findings"]:
        if entry["cause"] != RETENTION and entry["bytes_per_second"] <= 0:
            yield f"rate is missing from {entry['cause']}"


def grade(case: Case, report: Table, printed: str) -> list[str]:
    """All that is wrong with a report, which is given as JSON and as the terminal shows it."""
    wrong = [*wrong_overall(case.truth, report), *wrong_entries(case, report)]
    wrong += wrong_peak(case.truth.get("peak", {}), report["peak"], case.source)
    if case.truth.get("printed", "") not in printed:
        wrong.append(f"printed report lacks {case.truth['printed']!r}")
    return wrong
