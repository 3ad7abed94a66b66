"""`workings explain`"""

import re
from pathlib import Path

import click

from workings.api.explanations import Explanation
from workings.cli import options
from workings.cli.console import print_json
from workings.cli.suggestions import suggestions_text
from workings.cli.tracing import Run, takes_run
from workings.lessons.grids import Window
from workings.messages import WorkingsError, _, notify
from workings.render.terminal import paragraph, terminal_columns


def _print_comparison(run: Run) -> None:
    # A change may supply what a worksheet lacked, and then there is nothing to compare with.
    if run.unchanged.step("probabilities").available:
        from workings.analysis.whatif import compare
        from workings.render.analysis import comparison_text

        comparison = compare(run.unchanged, run.trace)
        click.echo(f"\n{comparison_text(comparison, terminal_columns())}")


def _read_range(_ctx: click.Context, _option: click.Parameter, text: str | None) -> range | None:
    if text is None:
        return None
    match = re.fullmatch(r"(-?\d{1,9})?:(-?\d{1,9})?", text, re.ASCII)
    if match is None:
        raise click.BadParameter("write it as START:STOP, such as 8:16, or : for all")
    return range(int(match[1] or 0), int(match[2] or 10**9))


@click.command()
@takes_run
@click.option(
    "--step",
    "steps",
    metavar="NAME",
    multiple=True,
    help='Show only this step, or part of one, such as "weights[3]" for head 3.',
)
@click.option("--rows", metavar="A:B", callback=_read_range, help="The rows to show, A to B−1.")
@click.option("--columns", metavar="A:B", callback=_read_range, help="The columns to show.")
@click.option("--all", "whole", is_flag=True, help="Every step of a big model, not an overview.")
@click.option("--backward", is_flag=True, help="Go on through the gradients and one update.")
@options.optimizer
@options.learning_rate
@options.decimals
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write .html, .md, .tex, .xlsx, .svg, .png, .pdf, .csv, .npz, or a .yaml worksheet.",
)
@click.option("--overwrite", is_flag=True, help="Let --out replace a worksheet that exists.")
@options.as_json
@options.language
def command(
    run: Run,
    steps: tuple[str, ...],
    rows: range | None,
    columns: range | None,
    whole: bool,
    backward: bool,
    optimizer: str | None,
    learning_rate: float | None,
    decimals: int | None,
    out: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Read a Transformer, worked out step by step.

    MODEL is hello (the default), adjectives, toy or numbers; a .yaml or .json worksheet; the
    folder of a training run or a checkpoint; or a model on the Hugging Face hub.

    \b
      workings explain
      workings explain toy "any text you like"
      workings explain gpt2 "A very smart student" --step "4.attention.weights[3]"
    """
    if (rows is not None or columns is not None) and not steps:
        raise WorkingsError(_("--rows and --columns choose part of a step, so give --step too."))
    trace = run.trace
    asks_for_update = trace.optimizer is not None and "loss" in trace.steps and not steps
    if backward or optimizer or learning_rate is not None or (asks_for_update and out is None):
        trace = trace.with_optimizer(optimizer, learning_rate)
    explanation = Explanation(trace, steps, decimals, Window(rows, columns), whole)

    if out is not None:
        # Documents can be made again, but a worksheet holds someone's own typing.
        if out.suffix.lower() in (".yaml", ".yml") and out.exists() and not overwrite:
            raise WorkingsError(
                _("{file} exists. Choose another name, or add --overwrite.", file=out)
            )
        explanation.save(out)
        notify(_("Wrote {file}", file=out))
    if as_json:
        print_json(explanation.to_dict())
    elif out is None:
        click.echo(explanation)
        if run.changes and not steps:
            _print_comparison(run)
        if not explanation._is_overview and explanation._is_windowed:
            hint = _(
                'To see another part of a step, name a head or a cell, as in --step "q[1]" or '
                '--step "q[1,0,20]", or add --rows and --columns.'
            )
            click.echo("\n".join(["", *paragraph(hint, terminal_columns())]))
        if not steps:
            click.echo(f"\n{suggestions_text(run, trace, explanation._is_overview)}")
