"""The command `woodlot check-device`, and the errors of a GPU."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

_DIFFERS = 1


@contextmanager
def device_errors() -> Iterator[None]:
    from woodlot.backend.cuda.cards import DeviceError

    try:
        yield
    except DeviceError as error:
        raise click.ClickException(str(error)) from None


@click.command("check-device")
@click.option("--device", default="cuda", help="The card, such as cuda:1. By default, the first.")
@click.option(
    "--rows",
    type=click.IntRange(0, 100_000_000),
    default=1_000_000,
    metavar="N",
    help="The rows of the largest table that is timed, or 0 for none. By default, a million.",
)
def check_device(device: str, rows: int) -> int:
    """Check that a GPU gives the CPU's models, and time it.

    The exit status is 1 if any model differs.
    """
    from woodlot.backend.cuda.cards import open_card
    from woodlot.config.parameters import checked
    from woodlot.inspection.device.comparison import compare_with_cpu

    if checked({"device": device}, {})["device"] == "cpu":
        raise click.UsageError("--device must be a GPU, such as cuda or cuda:1.")
    if rows == 1:
        raise click.UsageError("--rows must be 0, or at least 2.")
    with device_errors():
        start, card = time.perf_counter(), open_card(device)
        version = f"{card.driver_version // 1000}.{card.driver_version % 1000 // 10}"
        click.echo(
            f"{card.name}, compute capability {card.capability / 10}, driver for CUDA {version}.\n"
            f"Compiling and checking the kernels took {time.perf_counter() - start:.1f} s.\n"
        )
        click.echo(f"{'Fit':<48}{'Model':<17}{'On the GPU':<11}{'CPU, s':>8}{'GPU, s':>8}")
        n_fits = n_different = 0
        for fit in compare_with_cpu(device, rows):
            n_fits, n_different = n_fits + 1, n_different + (not fit.is_same)
            click.echo(
                f"{fit.title:<48}{fit.cpu_digest:<17}{'same' if fit.is_same else 'DIFFERS':<11}"
                f"{fit.cpu_seconds:8.2f}{fit.gpu_seconds:8.2f}"
            )
    if n_different:
        click.echo(f"\n{n_different} of {n_fits} models differ. Do not train on this card.")
        return _DIFFERS
    click.echo(f"\nAll {n_fits} models are the same, bit for bit.")
    return 0
