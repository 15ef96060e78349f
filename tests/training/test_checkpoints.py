from pathlib import Path

from arbtree.cluster.communicator import Communicator
from arbtree.training.checkpoints import Checkpoints
from tests.cluster.faults import TRAIN, trained


def test_a_run_finds_and_removes_only_its_own_work(tmp_path):
    ours, theirs = (Checkpoints.within(tmp_path, ("data", seed), Communicator()) for seed in (0, 1))
    ours.save("piece", "ours")
    assert theirs.load("piece", str) is None
    theirs.save("piece", "theirs")
    assert Checkpoints.within(tmp_path, ("data", 0), Communicator()).load("piece", str) == "ours"
    ours.remove(Communicator())
    assert list(tmp_path.iterdir()) == [theirs.folder]


def test_a_piece_torn_at_any_byte_counts_as_not_made(tmp_path):
    work = Checkpoints.within(tmp_path, "key", Communicator())
    work.save("piece", (1, 2))
    whole = (work.folder / "piece").read_bytes()
    for size in range(len(whole)):
        (work.folder / "piece").write_bytes(whole[:size])
        assert work.load("piece", tuple) is None


def test_a_piece_of_another_user_is_passed_over(tmp_path, monkeypatch):
    work = Checkpoints.within(tmp_path, "key", Communicator())
    work.save("piece", "planted")
    monkeypatch.setattr("os.geteuid", lambda: work.folder.stat().st_uid + 1)
    assert work.load("piece", str) is None


def test_a_saved_plug_in_that_the_recipe_does_not_name_is_made_anew(arbtree, monkeypatch):
    monkeypatch.setattr(Checkpoints, "remove", lambda *_: None)
    model = trained(arbtree)
    (ours,) = Path().glob(".arbtree-saved-*")
    assert arbtree(*TRAIN, "--learner", 'sklearn("sklearn.naive_bayes.GaussianNB")', "-o", "other.arb").output
    (theirs,) = {*Path().glob(".arbtree-saved-*")} - {ours}
    (theirs / "3.0").replace(ours / "3.0")
    assert "Resuming" in arbtree(*TRAIN).stderr and Path("model.arb").read_bytes() == model
