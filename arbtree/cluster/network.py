"""What messages cost on a network of a given latency and bandwidth, and how to measure those two."""

import math
import statistics
import time
from dataclasses import dataclass

import numpy as np

from arbtree.cluster.communicator import Communicator

_WAKING = 1e-3  # seconds a message, for a rank that polls
_CODEC = 5e8  # bytes a second that are encoded and decoded
_HISTOGRAMS = 1 << 17  # bytes; about what a wave of one tree sums
_TRIES = 21


@dataclass(frozen=True)
class Network:
    latency: float  # seconds
    bandwidth: float  # bytes a second

    @classmethod
    def measured(cls, comm: Communicator) -> "Network":
        """Called by two or more ranks. It is the network on which `allreduces` takes as long as theirs."""
        short, long = (_seconds_to_sum(size, comm) for size in (8, _HISTOGRAMS))
        latency = short / cls(1, math.inf).allreduces(1, 0, comm.size)
        return cls(latency, cls(0, 1).allreduces(0, _HISTOGRAMS, comm.size) / max(long - short, 1e-6))

    def allreduces(self, count: int, size: int, ranks: int) -> float:
        """Seconds for so many of `size` bytes in all, by recursive halving and doubling (Rabenseifner)."""
        steps = count * math.ceil(math.log2(ranks))
        return 2 * (steps * self.latency + (1 - 1 / ranks) * size / self.bandwidth)

    def broadcast(self, size: float, ranks: int) -> float:
        """Seconds for a value to go through the codec and down a binomial tree, or up it."""
        return math.ceil(math.log2(ranks)) * (_WAKING + self.latency + size / _CODEC + size / self.bandwidth)


def _seconds_to_sum(size: int, comm: Communicator) -> float:
    sums, times = np.zeros(size // 8, np.int64), [time.perf_counter()]
    for _ in range(_TRIES):
        comm.sum(sums)
        times.append(time.perf_counter())
    return statistics.median(np.diff(times).tolist())
