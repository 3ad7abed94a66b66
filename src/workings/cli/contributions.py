"""`workings contributions`"""

import click

from workings.api.analysis import Analysing
from workings.cli import analysing, options
from workings.cli.console import print_json
from workings.cli.tracing import Run, takes_run


@click.command()
@takes_run
@analysing.position
@analysing.token
@click.option("--versus", metavar="TOKEN", help="A rival token.  [default: the average token]")
@click.option("--layers", is_flag=True, help="Only the prediction after each layer.")
@analysing.top(8, "How many parts and neurons to show.")
@options.as_json
@options.language
def command(
    run: Run,
    position: str | None,
    token: str | None,
    versus: str | None,
    layers: bool,
    top: int,
    as_json: bool,
) -> None:
    """Split a logit between the heads and MLPs that made it.

    The parts add up to the logit, which needs a pre-norm model. --layers works for any.

    \b
      workings contributions gpt2 "Michael Jordan plays the sport of"
      workings contributions numbers "eighty-one" --position 0
    """
    trace = Analysing(run.trace)
    if layers:
        analysing.show(trace.predictions_by_layer(token, position=position), as_json)
        return
    split = trace.contributions(token, versus=versus, position=position, top=top)
    # With the stack's output given, the split has that one part and no layer has a say.
    has_layers = any(part.kind in ("embedding", "head", "mlp") for part in split.parts)
    lens = trace.predictions_by_layer(token, position=position) if has_layers else None
    if as_json:
        print_json(split.to_dict() | {"stages": lens.to_dict()["stages"] if lens else []})
    else:
        click.echo(f"{split}\n\n{lens}" if lens else split)
