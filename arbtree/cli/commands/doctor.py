"""`arbtree doctor`: check the installation."""

import dataclasses
import socket

import click

from arbtree.cli import options
from arbtree.cli.output import report
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.diagnostics import check_host, check_ranks
from arbtree.errors import UserError


@click.command(epilog=options.example("arbtree doctor", "srun -N 2 arbtree doctor --compile"))
@click.option("--compile", "compiles", is_flag=True, help="First fill the kernel cache, on each host.")
@options.as_json
@click.pass_obj
def doctor(comm: Communicator, compiles: bool, as_json: bool) -> None:
    """Check MPI, the launcher, the cache and the file system.

    Alone, it starts two ranks with the mpirun on PATH. Under a launcher, it checks that job's ranks and
    hosts. Of the other hosts it shows only faults.
    """
    if compiles and comm.on_this_host().is_leader:
        from arbtree.cli.warm_up import warm_up

        warm_up(click.get_current_context().find_root().command, comm.cores)
    diagnoses = check_ranks(comm)
    own = tuple(check_host(comm)) if comm.on_this_host().is_leader else ()
    hosts = comm.gather((socket.gethostname(), own))
    if not comm.is_leader:
        return
    diagnoses += own
    for host, theirs in hosts[1:]:
        diagnoses += [
            dataclasses.replace(one, check=f"{one.check} on {host}") for one in theirs if one.remedy
        ]
    faults = [diagnosis for diagnosis in diagnoses if diagnosis.remedy]
    if as_json:
        report.as_json({"healthy": not faults, "checks": [*map(dataclasses.asdict, diagnoses)]})
    else:
        rows = [[one.check, "FAULT" if one.remedy else "ok", one.found] for one in diagnoses]
        report.table(["check", "state", "found"], rows)
    if faults:
        raise UserError("\n".join(f"{fault.check}: {fault.remedy}" for fault in faults))
