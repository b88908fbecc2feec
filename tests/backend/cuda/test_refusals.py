"""Whatever stops a fit on a GPU gives a clear error, and leaves nothing changed."""

import multiprocessing
import signal
import sys
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import woodlot as w
from woodlot.backend.cuda import cards, compiler
from woodlot.cli import main

X = np.random.default_rng(0).normal(size=(300, 3))
y = X[:, 0] + X[:, 1] ** 2


def assert_refused(error, message, X=X, device="cuda", **params):
    """The exception is still held when the card's memory is counted, as it is in a notebook."""
    model = w.GradientBoostingRegressor(n_estimators=2, max_bins=8).fit(X, y)
    before = model.predict(X)
    with pytest.raises(error, match=message) as caught:
        model.set_params(device=device, **params).fit(X, 2 * y)
    assert_array_equal(model.predict(X), before)
    return caught


def test_no_driver(monkeypatch, capsys):
    monkeypatch.setattr(cards, "DRIVER", "libabsent.so.1")
    monkeypatch.setattr(cards, "_driver", cards._driver.__wrapped__)
    assert_refused(w.DeviceError, "There is no NVIDIA driver here")
    for command in (
        ["check-device"],
        ["train", "examples/penguins.csv", "--target=sex", "--device=cuda"],
    ):
        assert main([*command, *["--drop-missing-target"] * (len(command) > 1)]) == 2
        assert "Error: There is no NVIDIA driver here" in capsys.readouterr().err


def test_a_driver_that_lacks_a_function(monkeypatch):
    monkeypatch.setattr(cards, "DRIVER", "libm.so.6")
    monkeypatch.setattr(cards, "_driver", cards._driver.__wrapped__)
    assert_refused(w.DeviceError, "too old: it lacks cuInit")


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("VERSION", "11080", r"too old: it is for CUDA 11\.8\. Woodlot needs one for CUDA 12"),
        ("CAPABILITY", "70", r"its compute capability is 7\.0, and Woodlot needs 7\.5"),
        ("CARDS", "0", "finds no card"),
        ("MEMORY", "1000", "too little memory"),
    ],
)
def test_a_card_that_cannot_serve(unopened_driver, monkeypatch, setting, value, message):
    monkeypatch.setenv(f"STAND_IN_{setting}", value)
    assert_refused(w.DeviceError, message)
    assert unopened_driver.stand_in_held() == 0


def test_a_card_by_its_number(unopened_driver, monkeypatch):
    monkeypatch.setenv("STAND_IN_CARDS", "2")
    monkeypatch.setenv("STAND_IN_VERSION", "13000")
    assert cards.open_card("cuda:1").name == "Emulated card 1"
    assert_refused(w.DeviceError, "no card 'cuda:2'. The driver finds 2", device="cuda:2")


def test_without_the_extra(unopened_driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "nvidia.cuda_nvrtc.lib", None)
    monkeypatch.setattr(compiler, "_nvrtc", compiler._nvrtc.__wrapped__)
    monkeypatch.setattr(cards, "kernels_for", compiler.kernels_for.__wrapped__)
    assert_refused(ModuleNotFoundError, "'cuda' extra. Run: pip install .nvidia-cuda-nvrtc-cu12")


@pytest.mark.parametrize("n_bytes", [2_000, 20_000, 1_080_000])
def test_too_little_memory_at_any_step(driver, monkeypatch, n_bytes):
    monkeypatch.setenv("STAND_IN_MEMORY", str(n_bytes))
    caught = assert_refused(w.DeviceError, "too little memory for this fit", max_bins=255)
    assert caught.tb
    assert driver.stand_in_held() == 0


def test_control_c(driver, request):
    # A process that a shell starts in the background ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    start, this_thread = driver.stand_in_waits(), threading.get_ident()

    def interrupt():
        while driver.stand_in_waits() < start + 50:
            time.sleep(0.01)
        signal.pthread_kill(this_thread, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    caught = assert_refused(KeyboardInterrupt, None, n_estimators=5_000)
    assert caught.tb
    assert driver.stand_in_held() == 0


def test_divergence(driver):
    assert_refused(OverflowError, "Training diverged", n_estimators=100, learning_rate=1000.0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child(driver):
    def child():
        assert_refused(w.DeviceError, "forked from one that had used the GPU.*'spawn'")

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_after_another_library_used_cuda(loaded, library, use_driver):
    def child():
        use_driver(type(loaded)(library))
        assert_refused(w.DeviceError, "forked from one that had used CUDA.*'spawn'")

    assert loaded.cuInit(0) == 0
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0


def test_sparse_input(driver):
    assert_refused(ValueError, "A sparse matrix cannot train on a GPU", sparse.csr_array(X))


def test_a_cluster():
    from woodlot.dask.fitting import fit_partitions

    with pytest.raises(ValueError, match="A GPU is not available on a cluster"):
        fit_partitions(w.GradientBoostingRegressor(device="cuda"), [None])


def test_the_other_families(capsys):
    for family in w.RandomForestRegressor, w.AdaBoostClassifier, w.DecisionTreeRegressor:
        with pytest.raises(TypeError, match="Only gradient boosting trains on a GPU"):
            family(device="cuda")
    flags = ["--target=species", "--model=forest", "--device=cuda"]
    assert main(["train", "examples/penguins.csv", *flags]) == 2
    assert "--device needs --model boosting" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["tree_method", "task_type", "gpu_device_id", "predictor"])
def test_another_librarys_way_to_ask_for_a_gpu(name):
    with pytest.raises(TypeError, match="For a GPU, set device='cuda'"):
        w.GradientBoostingRegressor(**{name: "gpu"})


@pytest.mark.parametrize("device", ["gpu", "CUDA", "cuda:", "cuda:-1", "cuda:1\n", 0, None])
def test_a_name_that_is_no_device(device):
    assert_refused(ValueError, "device must be 'cpu', 'cuda' or .* 'cuda:1'", device=device)
