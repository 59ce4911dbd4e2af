import pytest

from app.errors import Damaged
from app.storage import Storage


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    storage = Storage(str(tmp_path))
    storage.write("area/id/file", b"old")

    def fail_halfway():
        with storage.writing("area/id/file") as file:
            file.write(b"half")
            raise ValueError("halfway")

    with pytest.raises(ValueError, match="halfway"):
        fail_halfway()

    assert storage.read("area/id/file") == b"old"
    assert list(storage.listing("area")) == ["area/id/file"]


@pytest.mark.parametrize("folder", ["plain", "with space", "data[1]", "a::b"])
def test_deleting_a_folder_spares_its_neighbours(tmp_path, folder):
    storage = Storage(str(tmp_path / folder))
    for key in ("area/a/file", "area/ab/file"):
        storage.write(key, b"content")

    storage.delete("area/a")
    storage.delete("area/a")

    assert list(storage.listing("area")) == ["area/ab/file"]
    assert (tmp_path / folder / "area/ab/file").exists()
    with pytest.raises(Damaged, match="no file"):
        storage.read("area/a/file")
