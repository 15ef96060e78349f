"""The `arbtree` command: finds the subcommand, and turns any failure into one message."""

import importlib
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from arbtree.cli import options
from arbtree.cli.output import report
from arbtree.cluster.launch import launch
from arbtree.cluster.resources import require_address_space
from arbtree.cluster.shutdown import Outcome
from arbtree.errors import UserError, suggestion

if TYPE_CHECKING:
    from arbtree.cluster.communicator import Communicator

# Each is the function of that name in the module of that name. The help lists them in this order.
COMMANDS = [
    "shard",
    "sites",
    "train",
    "baseline",
    "predict",
    "evaluate",
    "explain",
    "cv",
    "speedup",
    "search",
    "train-sites",
    "scan",
    "score-variants",
    "show",
    "export",
    "recipes",
    "doctor",
]
_COMPLETE = "_ARBTREE_COMPLETE"  # through which a shell asks for completions


class _Commands(click.Group):
    """Imports a command only when it is named."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return super().get_command(ctx, cmd_name)
        name = cmd_name.replace("-", "_")
        return getattr(importlib.import_module(f"arbtree.cli.commands.{name}"), name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Click's own would suggest only commands that are already imported."""
        if not self.get_command(ctx, args[0]) and not ctx.resilient_parsing:
            hint = suggestion(args[0], COMMANDS) or f"There are: {', '.join(COMMANDS)}."
            ctx.fail(f"No such command {args[0]!r}. {hint}")
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100},
    epilog=options.example(
        "arbtree cv table.csv --label churned       # how well can it be predicted?",
        "arbtree train table.csv --label churned    # writes model.arb",
        "arbtree predict model.arb new.csv > predictions.csv",
        "arbtree shard large.csv --shards 32 && mpirun -n 32 arbtree train",
    ),
)
@click.version_option(package_name="arbtree", message="%(prog)s %(version)s")
def arbtree() -> None:
    """Train a classifier on many shards at once, and merge the results in an arbiter tree.

    Every command works alone. Under mpirun or srun it spreads its work over the ranks.
    """
    require_address_space()


def main() -> None:
    if instruction := os.environ.get(_COMPLETE):
        from click.shell_completion import shell_complete

        sys.exit(shell_complete(arbtree, {}, "arbtree", _COMPLETE, instruction))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does, in any locale
    launch(lambda comm: run(sys.argv[1:], comm))


def run(arguments: Sequence[str], comm: "Communicator") -> Outcome:
    """Carry out a command line on this rank."""
    try:
        with (
            report.as_leader() if comm.is_leader else report.as_follower(),
            arbtree.make_context("arbtree", list(arguments), obj=comm) as context,
        ):
            arbtree.invoke(context)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit
        return Outcome(128 + signal.SIGPIPE)
    except click.exceptions.Exit as stop:
        return Outcome(stop.exit_code)
    except click.ClickException as error:
        error.show(text := io.StringIO())
        return Outcome(error.exit_code, report.plain_lines(text.getvalue().rstrip()))
    except (Exception, SystemExit) as error:  # a plug-in that exits would leave the other ranks waiting
        return Outcome.error(report.plain_lines(_explain(error)))
    return Outcome()


def _explain(error: BaseException) -> str:
    match error:
        case UserError():
            return str(error)
        case OSError(filename=str() | os.PathLike() as name):
            return f"{name}: {error.strerror}."
        case OSError():
            return f"{error.strerror or error}."
        case SystemExit():
            return f"A plug-in called sys.exit({error.code!r})."
        case MemoryError():
            return "Out of memory. Use more shards, or fewer ranks on a node."
    if os.environ.get("ARBTREE_TRACEBACK"):
        return "".join(traceback.format_exception(error)).rstrip()
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno}). "
        "This is a fault in arbtree; ARBTREE_TRACEBACK=1 shows the details for a report."
    )
