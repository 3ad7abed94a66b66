"""`workings heads`"""

import click

from workings.analysis.heads import KINDS
from workings.api.analysis import Analysing
from workings.cli import analysing, options
from workings.cli.tracing import Run, takes_run


@click.command()
@takes_run
@click.option("--query", metavar="WORD|INDEX", required=True, help="The word that attends.")
@click.option("--key", metavar="WORD|INDEX", required=True, help="The word that it attends to.")
@click.option(
    "--attention",
    type=click.Choice(KINDS),
    help="Only this kind.  [default: every kind that has both words]",
)
@analysing.top(10, "How many heads to show.")
@options.as_json
@options.language
def command(run: Run, query: str, key: str, attention: str | None, top: int, as_json: bool) -> None:
    """Rank heads by how strongly one word attends to another.

    \b
      workings heads gpt2 "A very smart student" --query student --key smart
    """
    analysing.show(
        Analysing(run.trace).rank_heads(query, key, attention=attention, top=top), as_json
    )
