"""The kernels as NVIDIA's compiler makes them."""

import re

import pytest

from woodlot._core import kernel_sources
from woodlot.backend.cuda import compiler

NEWER_THAN_ANY = 990
# The driver may fuse a multiply and an add unless each names its rounding, as mul.rn.f64 does.
UNLIKE_THE_CPU = r"\b(fma|mad)\.\S*f(32|64)|\b(add|sub|mul)\.f(32|64)|\.approx|\.ftz|\bdiv\.full"


def test_every_kernel_is_in_the_machine_code():
    sources = "".join(text for name, text in kernel_sources().items() if name.endswith(".cu"))
    kernels = re.findall(r"^WOODLOT_KERNEL\((\w+)\)", sources, re.MULTILINE)
    cubin = compiler.kernels_for(75)
    assert cubin.startswith(b"\x7fELF")
    assert len(kernels) > 15
    assert [name for name in kernels if f".text.run_{name}\0".encode() not in cubin] == []


def test_no_arithmetic_can_be_fused():
    ptx = compiler.kernels_for(NEWER_THAN_ANY).decode()
    assert ".target sm_75" in ptx
    assert "mul.rn.f64" in ptx
    assert re.findall(UNLIKE_THE_CPU, ptx) == []


def test_that_check_finds_fused_arithmetic(monkeypatch):
    source = 'extern "C" __global__ void f(double* x) { x[0] = x[1] * x[2] + x[3]; }'
    monkeypatch.setattr(compiler, "kernel_sources", lambda: {compiler.MAIN_SOURCE: source})
    assert not re.search(UNLIKE_THE_CPU, compiler._compile("compute_75", "PTX").decode())
    monkeypatch.setattr(compiler, "_OPTIONS", ())
    assert re.search(UNLIKE_THE_CPU, compiler._compile("compute_75", "PTX").decode())


def test_the_host_and_the_card_agree_on_the_size_of_each_argument(loaded):
    ptx = compiler.kernels_for(NEWER_THAN_ANY).decode()
    sizes = dict(re.findall(r"\.b8 (run_\w+)_param_0\[(\d+)\]", ptx))
    assert len(sizes) > 15
    assert sizes == {name: str(loaded.stand_in_argument_size(name.encode())) for name in sizes}


def test_the_kernels_share_the_losses_and_the_criteria():
    shared = {"objective/huber.hpp", "tree/criteria.hpp", "ensemble/gradient_terms.hpp"}
    assert shared <= kernel_sources().keys()


def test_a_failure_to_compile_gives_the_log(monkeypatch):
    monkeypatch.setattr(compiler, "kernel_sources", lambda: {compiler.MAIN_SOURCE: "unknown x;"})
    with pytest.raises(compiler.DeviceError, match=r'could not compile.*"unknown" is undefined'):
        compiler._compile("compute_75", "PTX")
