"""`workings whatif`"""

import click

from workings.api.analysis import Analysing
from workings.cli import analysing, options
from workings.cli.tracing import Run, takes_run
from workings.messages import WorkingsError, _
from workings.trace.changes import parse_changes


@click.command()
@takes_run
@click.option(
    "--zero", metavar="CELL", multiple=True, help="Set a cell, a head or a whole step to 0."
)
@analysing.comparing
@options.as_json
@options.language
def command(
    run: Run,
    zero: tuple[str, ...],
    position: str | None,
    token: str | None,
    top: int,
    as_json: bool,
) -> None:
    """Change a step, head or weight, and compare the predictions.

    \b
      workings whatif toy "a small test" --zero "cross.context[0]"
      workings whatif gpt2 "Michael Jordan plays the sport of" --zero 0.mlp.output
    """
    if not zero and not run.changes:
        raise WorkingsError(
            _('Say what to change, as in --zero "context[0]" or --set "embedding[0,1]=2".')
        )
    changes = parse_changes(run.changes)
    trace = Analysing(run.unchanged)
    result = trace.what_if(changes, zero=zero, position=position, token=token, top=top)
    analysing.show(result, as_json)
