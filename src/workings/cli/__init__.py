"""The command line: one thin module a command."""

from workings.cli.main import main

__all__ = ["main"]
