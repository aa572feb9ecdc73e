"""What the command says, and how it ends."""

from __future__ import annotations

import os
import sys
import traceback
from enum import IntEnum
from typing import Any, NoReturn

import click

from anchorex_plugin.ir.errors import AnchorexError


class Status(IntEnum):
    FAILS = 1
    MISTAKE = 2
    UNDECIDED = 3
    CRASHED = 70
    INTERRUPTED = 130
    CLOSED_PIPE = 141


def show(text: str) -> None:
    """Write a result to stdout, in UTF-8 as a file would be."""
    click.echo(text.removesuffix("\n").encode(), nl=False)
    # An unbuffered stdout cuts a write short in silence. Only the next one reports the full disk or closed pipe.
    click.echo(b"")


def remark(text: str) -> None:
    """Write one line to stderr."""
    click.echo(f"anchorex: {' '.join(map(str.strip, text.splitlines()))}", err=True)


def stop(status: Status, text: str) -> NoReturn:
    remark(text)
    sys.exit(status)


class Program(click.Group):
    """Ends a mistake with one line, and keeps status 1, the usual one for any failure, for a refuted rule."""

    def main(self, *args: Any, **options: Any) -> NoReturn:
        options["standalone_mode"] = False
        try:
            sys.exit(super().main(*args, **options))
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(Status.MISTAKE)
        except click.ClickException as error:
            stop(Status.MISTAKE, error.format_message())
        except (AnchorexError, OSError) as error:
            stop(Status.MISTAKE, str(error))
        except click.Abort:
            stop(Status.INTERRUPTED, "Interrupted.")
        except Exception:
            traceback.print_exc()
            stop(Status.CRASHED, "An unexpected error ended the command. Please report the traceback above.")

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Python flushes stdout once more at exit, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(Status.CLOSED_PIPE)
