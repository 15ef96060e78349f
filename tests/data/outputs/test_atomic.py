import errno
import os
from pathlib import Path

import pytest

from arbtree.data.outputs.atomic import SHARDS, Kind, new_file, new_folder
from arbtree.errors import UserError

NOTE = Kind("a note", lambda path: path.read_text().startswith("note"))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def listing(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def write(name, text, **options):
    with new_file(Path(name), NOTE, **options) as draft:
        draft.write_text(text)


def shard(name, files, **options):
    with new_folder(Path(name), SHARDS, **options) as draft:
        for file in files:
            (draft / file).touch()


def test_an_earlier_output_is_replaced_and_stays_private():
    write("out", "note 1")
    Path("out").chmod(0o600)
    write("out", "note 2")
    assert (Path("out").read_text(), Path("out").stat().st_mode & 0o777) == ("note 2", 0o600)


def test_a_full_disk_names_the_output_and_leaves_the_earlier_one():
    write("out", "note 1")
    with pytest.raises(UserError, match="Cannot write out: No space"), new_file(Path("out"), NOTE) as draft:
        draft.write_text("note, half")
        raise OSError(errno.ENOSPC, "")
    assert (listing(), Path("out").read_text()) == (["out"], "note 1")


def test_another_file_is_replaced_only_by_force():
    Path("thesis").write_text("years of work")
    with pytest.raises(UserError, match="--force"):
        write("thesis", "note")
    write("thesis", "note", force=True)
    assert Path("thesis").read_text() == "note"


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_never_replaced_under_any_name(link):
    write("input", "note")
    link(Path("alias"), "input")
    with pytest.raises(UserError, match="replace the input"):
        write("alias", "note 2", inputs=[Path("input")], force=True)


def test_a_part_of_an_input_folder_is_never_replaced():
    shard("shards", ["manifest.arb"])
    with pytest.raises(UserError, match="part of the input"):
        write("shards/manifest.arb", "note", inputs=[Path("shards")], force=True)


def test_a_place_that_cannot_be_written_is_refused_before_the_work():
    with pytest.raises(UserError, match="Make its folder"), new_file(Path("no/out"), NOTE):
        pytest.fail("the work began")


def test_a_link_is_written_through_and_a_pipe_is_kept():
    Path("link").symlink_to("out")
    write("link", "note")
    assert Path("link").is_symlink() and Path("out").read_text() == "note"
    os.mkfifo("pipe")
    with new_file(Path("pipe"), NOTE) as draft:
        assert draft == Path("pipe")


def test_a_shard_folder_is_replaced_as_a_whole():
    shard("shards", ["manifest.arb", "shard-00000.h5", "shard-00001.h5"])
    shard("shards", ["shard-00000.h5"])
    assert (listing(), listing("shards")) == (["shards"], ["shard-00000.h5"])


def test_a_folder_of_other_files_is_never_replaced():
    shard("shards", ["manifest.arb"])
    with pytest.raises(UserError, match="holds notes"), new_folder(Path("shards"), SHARDS, force=True):
        Path("shards/notes").touch()
    assert (listing(), listing("shards")) == (["shards"], ["manifest.arb", "notes"])
