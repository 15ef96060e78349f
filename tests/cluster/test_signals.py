import signal
import threading
import time

import pytest

from arbtree.cluster import shutdown
from arbtree.cluster.shutdown import STOP_SIGNALS, graceful_stop, on_stop_signal


@pytest.fixture(autouse=True)
def own_handlers():
    before = {number: signal.signal(number, signal.SIG_DFL) for number in STOP_SIGNALS}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def stops_after(*numbers, pause=0.0, urgent=()):
    """Whether a graceful stop was requested, and the statuses of the abrupt ones."""
    requested, stops = threading.Event(), []
    on_stop_signal(stops.append, urgent)
    with graceful_stop(requested):
        for number in numbers:
            assert signal.getsignal(number) is not signal.SIG_DFL
            signal.raise_signal(number)
            time.sleep(pause)
    return requested.is_set(), [stop.status for stop in stops]


@pytest.mark.parametrize("number", [signal.SIGUSR2, signal.SIGXCPU])
@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_schedulers_warning_of_a_kill_is_a_request_to_stop(number, inherited):
    signal.signal(number, inherited)
    assert stops_after(number) == (True, [])


def test_a_signal_and_its_forwarded_copy_are_one_request_even_after_the_search_has_ended():
    stops = []
    on_stop_signal(stops.append)
    with graceful_stop(threading.Event()):
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    signal.raise_signal(signal.SIGTERM)
    assert stops == []


def test_a_later_signal_stops_at_once_unless_it_is_the_kernels_repeated_sigxcpu(monkeypatch):
    monkeypatch.setattr(shutdown, "_COPY_SECONDS", 0.01)
    assert stops_after(signal.SIGUSR1, signal.SIGTERM, pause=0.02) == (True, [128 + signal.SIGTERM])
    assert stops_after(signal.SIGXCPU, signal.SIGXCPU, pause=0.02) == (True, [])


def test_a_quick_second_ctrl_c_stops_a_single_process_at_once():
    assert stops_after(signal.SIGINT, signal.SIGINT, urgent=[signal.SIGINT]) == (True, [128 + signal.SIGINT])


@pytest.mark.parametrize(("config", "stops"), [("notify=60\n", False), ("notify=0\n", True), (None, False)])
def test_grid_engines_sigusr1_stops_only_a_job_that_is_not_told_of_pauses(
    monkeypatch, tmp_path, config, stops
):
    for name, value in {"SGE_ROOT": "/opt/sge", "JOB_ID": "7", "SGE_JOB_SPOOL_DIR": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    if config:
        (tmp_path / "config").write_text(config)
    assert stops_after(signal.SIGUSR1) == (stops, [])
