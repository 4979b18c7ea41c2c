import os
import pickle

import pytest

import hopsolve as hs
from hopsolve.common.atomic_io import add_path_to_errors, write_atomically


def test_data_is_synced_before_the_rename_and_the_directory_after(tmp_path, monkeypatch):
    target = tmp_path / "route.csv"
    target.write_bytes(b"old")
    target.chmod(0o600)
    syncs = []
    monkeypatch.setattr(os, "fsync", lambda fd: syncs.append((os.fstat(fd), target.read_bytes())))
    write_atomically(target, b"newer")
    (file_status, before), (directory_status, after) = syncs
    assert file_status.st_size == 5
    assert before == b"old"
    assert os.path.samestat(directory_status, tmp_path.stat())
    assert after == b"newer"
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail_sync(descriptor):
        raise OSError(28, "No space left on device")

    target = tmp_path / "route.csv"
    target.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail_sync)
    with pytest.raises(hs.InputError, match=r"route\.csv: No space left"):
        write_atomically(target, b"new")
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_bytes() == b"old"


def test_an_error_keeps_its_location_through_pickling():
    with pytest.raises(hs.InputError) as caught, add_path_to_errors("stops.csv"):
        raise hs.InputError("latitude 148.2 is outside -90..90", location="line 14")
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(error) == "stops.csv, line 14: latitude 148.2 is outside -90..90"
    assert error.location == "stops.csv, line 14"
