"""What reaches the terminal: results on standard output, progress and errors on standard error."""

import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from sqlcat import progress
from sqlcat.errors import SqlcatError, printable

_QUIET_SECONDS = 0.4


def note(message: str) -> None:
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
        try:
            return super().invoke(ctx)
        except SqlcatError as error:
            note(f"Error: {error}")
            ctx.exit(2)
        except KeyboardInterrupt:
            note("Interrupted.")
            ctx.exit(130)


@contextmanager
def working() -> Iterator[None]:
    """Show a progress bar on a terminal, once the work has taken long enough to need one."""
    if not sys.stderr.isatty():
        yield
        return
    current: list[tuple[str, progress.Gauge]] = [("Starting", lambda: None)]
    done = threading.Event()

    def draw() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=None)
            while not done.wait(0.1):
                work, gauge = current[-1]
                share = gauge()
                bar.tasks[task].total = None if share is None else 1.001
                bar.update(task, description=printable(work), completed=share or 0)

    drawer = threading.Thread(target=draw, daemon=True)
    token = progress.listener.set(lambda work, gauge: current.append((work, gauge)))
    drawer.start()
    try:
        yield
    finally:
        done.set()
        drawer.join()
        progress.listener.reset(token)


def print_sql(sql: str) -> None:
    if not sys.stdout.isatty():
        click.echo(sql, color=True)  # as it is: click would strip what looks like a colour
        return
    from rich.console import Console
    from rich.syntax import Syntax

    shown = "\n".join(map(printable, sql.split("\n")))
    highlighted = Syntax(shown, "sql", theme="ansi_dark").highlight(shown)
    Console().print(highlighted, soft_wrap=True, end="")


def _cell(value: object) -> str:
    if value is None:
        return "NULL"
    return f"{value:.6g}" if isinstance(value, float) else printable(value)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print aligned columns, in several blocks if the terminal is too narrow for one."""
    from rich.cells import cell_len
    from rich.console import Console

    console, blocks = Console(), [[""] * (len(rows) + 1)]
    width = console.width if console.is_terminal else sys.maxsize
    for index, name in enumerate(header):
        cells = [printable(name), *(_cell(row[index]) for row in rows)]
        widest = max(map(cell_len, cells))
        if blocks[-1][0] and cell_len(blocks[-1][0]) + widest > width:
            blocks.append([""] * len(cells))
        numeric = any(isinstance(row[index], int | float) for row in rows)
        for line, cell in enumerate(cells):
            padding = " " * (widest - cell_len(cell))
            blocks[-1][line] += (padding + cell if numeric else cell + padding) + "  "
    for number, (title, *lines) in enumerate(blocks):
        click.secho(("\n" if number else "") + title.rstrip(), bold=True)
        for text in lines:
            click.echo(text.rstrip())
