"""Options that several commands share."""

import click

from workings.messages import LANGUAGES, using_language


def _speak(ctx: click.Context, _option: click.Parameter, language: str | None) -> None:
    # On the root context, so that the command's errors are in its language too.
    ctx.find_root().with_resource(using_language(language))


language = click.option(
    "--lang",
    type=click.Choice(LANGUAGES, case_sensitive=True),
    callback=_speak,
    expose_value=False,
    is_eager=True,
    help="The language of the output.  [default: from the locale]",
)
encoding = click.option(
    "--encoding", metavar="NAME", help="The encoding of text files.  [default: detected]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
target = click.option(
    "--target", metavar="TEXT", help="What the decoder reads, or what the model should produce."
)
changes = click.option(
    "--set",
    "changes",
    metavar="CELL=VALUE",
    multiple=True,
    help="Give a cell, a head or a whole step a value, as in 'context[1]=0'.",
)
fill = click.option(
    "--fill",
    metavar="SEED",
    type=click.IntRange(min=0),
    help="Generate the weights that a worksheet lacks.",
)
decimals = click.option(
    "--decimals", metavar="N", type=click.IntRange(0, 15), help="Decimals to show.  [default: 4]"
)
optimizer = click.option(
    "--optimizer",
    type=click.Choice(["sgd", "adam"]),
    help="How the updated.… steps are made.  [default: sgd]",
)
learning_rate = click.option(
    "--learning-rate", metavar="RATE", type=float, help="The update's size.  [default: 0.1]"
)
