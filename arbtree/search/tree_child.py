"""The process in which a rank's part of the winner's tree grows."""

from multiprocessing.connection import Connection
from pathlib import Path

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.data.store import ShardFolder
from arbtree.learners.notation import parse_recipe
from arbtree.search.growing import Order
from arbtree.search.process import work_for_parent
from arbtree.splicing.thresholds import SiteHoldOut
from arbtree.training.checkpoints import Checkpoints
from arbtree.training.job import TrainingJob
from arbtree.tree.grow import leaf_a_shard
from arbtree.tree.settings import TreeSettings


def serve(parent: Connection) -> None:
    order: Order = codec.decode(parent.recv_bytes())
    try:
        model = _model(order, order.comm(parent))
    except Exception as error:
        parent.send_bytes(codec.encode(("failed", str(error) or type(error).__name__)))
    else:
        parent.send_bytes(codec.encode("grown"))
        parent.send_bytes(model)


def _model(order: Order, comm: Communicator) -> bytes:
    settings = TreeSettings(parse_recipe(order.recipe), seed=order.seed)
    job = TrainingJob(
        ShardFolder(Path(order.shards)),
        leaf_a_shard,
        settings,
        Checkpoints(),
        traced=False,
        tuner_of=SiteHoldOut.of,
    )
    result = job.run(comm, lambda *_: None) if job.fits(comm) else None
    return codec.encode(result.tree) if result else b""


if __name__ == "__main__":
    work_for_parent(serve)
