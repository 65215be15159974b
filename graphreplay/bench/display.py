"""A report as tables for the terminal. A missed target prints as plainly as a met one."""

from __future__ import annotations

from rich import box
from rich.console import Console
from rich.table import Column, Table

from graphreplay.bench.report import Report
from graphreplay.common import text


def show(report: Report, console: Console) -> None:
    console.print(f"graphreplay {report.version} on {report.device}: {report.hardware}")
    if report.quick:
        console.print("Quick run: the graphs are small, so no targets apply.")
    traversals = _graphs, _warm, _arrays, _peers, _cold, _growth, _loading
    for section in (*traversals, _throughput, _gfql, _fallbacks):
        section(report, console)
    for name in report.skipped:
        console.print(f"\nSkipped {name}: it cannot be imported. Install graphreplay\\[bench].")
    _checked(report, console)


def duration(microseconds: float) -> str:
    return text.duration(microseconds / 1e6, digits=3)


def _graphs(report: Report, console: Console) -> None:
    if not report.graphs:
        return
    table = _table("Graph", "Nodes", "Edges", "Load")
    for graph in report.graphs:
        load = duration(graph.load_seconds * 1e6)
        table.add_row(graph.name, f"{graph.nodes:,}", f"{graph.edges:,}", load)
    console.print("", table)


def _warm(report: Report, console: Console) -> None:
    if not report.warm:
        return
    targets = ["Target"] if any(row.target_us for row in report.warm) else []
    table = _table("Warm median", "Answer", "Calls", "Replay", "Stepped", *targets)
    for row in report.warm:
        times = duration(row.replay.median_us), duration(row.stepped.median_us)
        verdict = [_within(row.replay.median_us, row.target_us)] if targets else []
        sizes = f"{row.median_answer_size:,}", f"{row.replay.calls:,}"
        table.add_row(row.name, *sizes, *times, *verdict)
    console.print("", table)
    console.print("Answer is the median number of nodes listed or counted for one start node.")
    for row in report.warm:
        if row.batch:
            each = duration(row.replay.median_us / row.batch)
            console.print(f"{row.name} answers {row.batch:,} queries a call: {each} each.")


def _arrays(report: Report, console: Console) -> None:
    pairs = [(row, row.arrays) for row in report.warm if row.arrays]
    if not pairs:
        return
    table = _table("Array at a time", pairs[0][1].library, "Replay", "Speed-up")
    for row, arrays in pairs:
        theirs, ours = arrays.timing.median_us, row.replay.median_us
        table.add_row(row.name, duration(theirs), duration(ours), f"{theirs / ours:.2f}x")
    console.print("", table)


def _peers(report: Report, console: Console) -> None:
    pairs = [(row, peer) for row in report.warm for peer in row.peers]
    if not pairs:
        return
    table = _table("Against peers", "Peer", "Its best", "Replay", "Speed-up", "Target")
    for row, peer in pairs:
        theirs, ours, target = peer.timing.median_us, row.replay.median_us, peer.target_speedup
        verdict = _verdict(f"{target:g}x", theirs / ours >= target) if target else "-"
        times = duration(theirs), duration(ours)
        table.add_row(row.name, peer.peer, *times, f"{theirs / ours:.2f}x", verdict)
    console.print("", table)
    for row, peer in pairs:
        how = f"{row.name}: {peer.peer} {peer.version} was best with {peer.settings}"
        console.print(f"{how}\n  {peer.query}", markup=False, soft_wrap=True)


def _cold(report: Report, console: Console) -> None:
    if not report.cold:
        return
    table = _table("First run", "New shape", "Target", "From disk", "Target")
    for row in report.cold:
        table.add_row(
            row.name,
            duration(row.compiled_us),
            _within(row.compiled_us, row.compiled_target_us),
            duration(row.from_disk_us),
            _within(row.from_disk_us, row.from_disk_target_us),
        )
    console.print("", table)


def _growth(report: Report, console: Console) -> None:
    if not report.growth:
        return
    table = _table("The same work", "Edges", "Time", "Edges", "Time", "Ratio", "Target")
    for row in report.growth:
        ratio, target = row.large.median_us / row.small.median_us, row.target_ratio
        small = f"{row.edges:,}", duration(row.small.median_us)
        large = f"{row.edges * row.copies:,}", duration(row.large.median_us)
        verdict = _verdict(f"{target:g}x", ratio <= target) if target else "-"
        table.add_row(row.name, *small, *large, f"{ratio:.2f}x", verdict)
    console.print("", table)


def _loading(report: Report, console: Console) -> None:
    if not report.loading:
        return
    table = _table("From Arrow", "Edges", "Time", "Target", "Bytes an edge", "Target")
    for row in report.loading:
        time, size, most = row.seconds * 1e6, row.bytes_per_edge, row.target_bytes
        in_time = _within(time, row.target_seconds and row.target_seconds * 1e6)
        in_size = _verdict(f"{most:g}", size <= most) if most else "-"
        table.add_row(row.name, f"{row.edges:,}", duration(time), in_time, f"{size:.1f}", in_size)
    console.print("", table)


def _throughput(report: Report, console: Console) -> None:
    if not report.throughput:
        return
    table = _table("In one launch", "Ours", "Baseline", "Speed-up", "Target")
    for row in report.throughput:
        compared, verdict = ["-", "-"], _within(row.median_us, row.target_us)
        if row.baseline_us:
            speedup, target = row.baseline_us / row.median_us, row.target_speedup
            compared = [duration(row.baseline_us), f"{speedup:.2f}x"]
            verdict = _verdict(f"{target:g}x", speedup >= target) if target else "-"
        table.add_row(row.name, duration(row.median_us), *compared, verdict)
    console.print("", table)
    for row in report.throughput:
        if row.baseline:
            console.print(f"{row.name} is timed beside, and matched, {row.baseline}.")
        else:
            console.print(f"{row.name} matched NumPy.")


def _gfql(report: Report, console: Console) -> None:
    if not report.gfql:
        return
    table = _table("PyGraphistry", "Answer", "pandas", "Its best", "Ours", "Speed-up", "Target")
    for row in report.gfql:
        plain, best = row.settings["pandas"].median_us, row.settings[row.best].median_us
        ours, target = row.accelerated.median_us, row.target_speedup
        verdict = _verdict(f"{target:g}x", best / ours >= target) if target else "-"
        times = map(duration, (plain, best, ours))
        size = f"{row.median_answer_edges:,}"
        table.add_row(row.name, size, *times, f"{best / ours:.2f}x", verdict)
    console.print("", table)
    console.print("Answer is the median number of edges returned. Speed-up is over its best.")
    for row in report.gfql:
        how = f"{row.name}: PyGraphistry {row.version} was best with {row.best}"
        calls = f"{row.accelerated.calls:,} calls of {row.query}"
        console.print(f"{how}\n  {calls}", markup=False, soft_wrap=True)


def _fallbacks(report: Report, console: Console) -> None:
    if not report.fallbacks:
        return
    table = _table("Falling back", "Calls", "Plain", "Patched", "Overhead", "Target")
    for row in report.fallbacks:
        plain, patched, target = row.plain.median_us, row.patched.median_us, row.target_overhead
        verdict = _verdict(f"{target:.0%}", patched <= plain * (1 + target)) if target else "-"
        times, overhead = map(duration, (plain, patched)), f"{patched / plain - 1:+.1%}"
        table.add_row(row.name, f"{row.patched.calls:,}", *times, overhead, verdict)
    console.print("", table)
    for row in report.fallbacks:
        why = f"{row.name} fell back on {'; '.join(row.reasons)}"
        console.print(f"{why}\n  {row.query}", markup=False, soft_wrap=True)


def _checked(report: Report, console: Console) -> None:
    has_gfql = bool(report.gfql or report.fallbacks)
    console.print()
    if report.warm or report.cold or report.growth:
        answer = "Cypher answer" if has_gfql else "answer"
        console.print(f"Every timed {answer} matched the NumPy reference.")
    if has_gfql:
        console.print("Every timed GFQL answer matched PyGraphistry's own on pandas.")


def _table(first: str, *others: str) -> Table:
    columns = [Column(header, justify="right", overflow="fold") for header in others]
    names = Column(first, overflow="fold")
    return Table(
        names, *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )


def _within(microseconds: float, target: float | None) -> str:
    return _verdict(duration(target), microseconds <= target) if target else "-"


def _verdict(target: str, met: bool) -> str:
    return f"{target} [green]met[/]" if met else f"{target} [red]MISSED[/]"
