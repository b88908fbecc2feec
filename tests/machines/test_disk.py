"""A save that does not finish leaves the old file whole."""

import errno
import os
import resource
import signal
from concurrent.futures.process import BrokenProcessPool

import pytest
from machines.child import in_child, limit
from machines.models import estimator, table

OLD = b"the old model"


@pytest.fixture(scope="module")
def model():
    return estimator("forest").fit(*table(2000))


@pytest.fixture(scope="module")
def whole(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("whole") / "model.woodlot")
    return path.read_bytes()


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.woodlot"
    path.write_bytes(OLD)
    return path


def save_on_small_disks(model, path, size):
    for room in [*range(0, size, 397), size - 1]:
        with limit(resource.RLIMIT_FSIZE, room), pytest.raises(OSError, match=path.name) as caught:
            model.save(path)
        assert caught.value.errno == errno.EFBIG
        assert path.read_bytes() == OLD
        assert list(path.parent.iterdir()) == [path]
    with limit(resource.RLIMIT_FSIZE, size):
        model.save(path)


def test_a_disk_that_fills_at_any_point(model, path, whole):
    in_child(save_on_small_disks, model, path, len(whole))
    assert path.read_bytes() == whole


def die_while_saving(model, path, n_bytes):
    """Save until the kernel ends the process in mid-file, with no chance to tidy up."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    with limit(resource.RLIMIT_CORE, 0), limit(resource.RLIMIT_FSIZE, n_bytes):
        model.save(path)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999])
def test_a_kill_part_of_the_way_through(model, path, whole, share):
    n_bytes = int(share * len(whole))
    with pytest.raises(BrokenProcessPool):
        in_child(die_while_saving, model, path, n_bytes)
    assert path.read_bytes() == OLD
    assert [draft.stat().st_size for draft in path.parent.glob(".woodlot-*.tmp")] == [n_bytes]
    model.save(path)
    assert path.read_bytes() == whole


def test_a_link_and_the_permissions_are_kept(model, path, whole):
    path.chmod(0o640)
    os.symlink(path, link := path.with_name("latest.woodlot"))
    model.save(link)
    assert link.is_symlink()
    assert path.read_bytes() == whole
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_missing_folder_is_named(model, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/model\.woodlot"):
        model.save(tmp_path / "absent" / "model.woodlot")
