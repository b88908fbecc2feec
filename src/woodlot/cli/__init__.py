"""The command line. Each command imports what it needs when it runs, so that help is quick."""

import io
import sys
from collections.abc import Sequence

import click

from woodlot import __version__
from woodlot.cli import calibrate, convert, device, inspect, predict, scorecard, train
from woodlot.cli.messages import complain, plain_warnings

_MISTAKES = (
    click.ClickException,
    ValueError,
    OverflowError,
    OSError,
    ModuleNotFoundError,
    MemoryError,
)
_MISTAKE = 2
_INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="woodlot %(version)s")
def woodlot() -> None:
    """Random forests, AdaBoost and gradient boosting for real tables.

    \b
    woodlot train sales.csv --target sold --out sales.woodlot
    woodlot predict sales.woodlot june.csv
    """


for _command in (
    train.train,
    predict.predict,
    *inspect.COMMANDS,
    convert.export,
    convert.import_,
    calibrate.calibrate,
    scorecard.scorecard,
    device.check_device,
):
    woodlot.add_command(_command)


def main(args: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        with plain_warnings():
            # On Windows, click would expand a quoted pattern of files.
            return (
                woodlot.main(args, "woodlot", standalone_mode=False, windows_expand_args=False) or 0
            )
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except _MISTAKES as error:
        complain("Error", error)
    return _MISTAKE
