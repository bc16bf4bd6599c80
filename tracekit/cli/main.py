"""The `tracekit` command, and the one place where errors become a message and an exit status."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from typing import Any

import click

from tracekit.cli.check import check
from tracekit.cli.demo import demo
from tracekit.cli.diff import diff
from tracekit.cli.export import export
from tracekit.cli.fleet import fleet
from tracekit.cli.inspect import inspect
from tracekit.cli.model import model
from tracekit.cli.power import power
from tracekit.cli.record import record
from tracekit.cli.report import report
from tracekit.cli.roofline import roofline
from tracekit.cli.study import study
from tracekit.cli.trend import trend
from tracekit.cli.whatif import whatif
from tracekit.core.errors import TracekitError
from tracekit.core.text import printable
from tracekit.core.version import VERSION

# Python and click would exit with 1 in each of these cases, and here that means a regression.
BAD_INPUT = 2
OUR_FAULT = 70
INTERRUPTED = 130
PIPE_CLOSED = 141
# Newer pyarrow needs numpy 2 and does not tell pip, which therefore pairs it with numpy 1.
_HOW_TO_REINSTALL = (
    "Beside numpy 1, run: pip install 'pyarrow<26'. Otherwise install tracekit again, such as with pipx."
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                if sys.stdout:
                    sys.stdout.flush()
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            raise click.exceptions.Exit(INTERRUPTED) from None
        except BrokenPipeError:
            _drop_output()
            raise click.exceptions.Exit(PIPE_CLOSED) from None
        except TracekitError as error:
            problem = str(error)
        except MemoryError:
            problem = "out of memory. A capture needs two to three times its size: narrow it with --window."
        except ImportError as error:
            problem = f"a library does not load: {error}. {_HOW_TO_REINSTALL}"
        except OSError as error:
            problem = f"{error.filename or 'standard output'}: {error.strerror}. Check the path and the free space."
        except Exception:
            sys.excepthook(*sys.exc_info())
            click.echo("tracekit: this is a fault in tracekit. Please report the lines above.", err=True)
            raise click.exceptions.Exit(OUR_FAULT) from None
        _drop_output()
        click.echo(f"tracekit: {printable(problem)}", err=True)
        raise click.exceptions.Exit(BAD_INPUT)


def _exit_in_order_on(*names: str) -> None:
    """CI cancels a job by a signal, as does a closed terminal. Exiting in order removes temporary files."""
    for name in names:
        # Windows has no SIGHUP, and under nohup it is to stay ignored.
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))


def _drop_output() -> None:
    """What could not be written would fail once more when Python exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(
    cls=_Commands,
    commands=[record, report, inspect, power, whatif, diff, check, trend, export, roofline, study, model, fleet, demo],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(VERSION, prog_name="tracekit")
@click.pass_context
def main(context: click.Context) -> None:
    """Says where a GPU program's time and energy went, from an Nsight Systems capture or a PyTorch trace."""
    from tracekit.core.heap import share_one_heap

    share_one_heap()
    # numpy would start a spinning thread on each core, for matrix products that tracekit does not make.
    # A recorded program must get its environment as it was.
    if context.invoked_subcommand != "record":
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Loading the libraries makes many objects and no garbage.
    gc.set_threshold(1_000_000)
    # Nor is there any need to look for some on the way out.
    atexit.register(gc.freeze)
    if threading.current_thread() is threading.main_thread():
        _exit_in_order_on("SIGTERM", "SIGHUP")
    if sys.stdout is None:
        # It was closed. Writing to this one fails, with a message, and no other file can take its place.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
