"""workings generate"""

from typing import Unpack

import click

from workings.api.generation import Decoding, settings_from
from workings.api.writer import ANSWER_TOKENS, CONTINUATION_TOKENS, Writer
from workings.cli import options
from workings.cli.decoding import decoding_options, write
from workings.models.sources import open_model


@click.command("generate")
@click.argument("model")
@click.argument("text")
@click.option(
    "--max-tokens",
    metavar="N",
    type=int,
    help=f"The most to write.  [default: {CONTINUATION_TOKENS}, or {ANSWER_TOKENS} with --chat]",
)
@click.option("--chat", is_flag=True, help="Put TEXT into an instruct model's chat template.")
@click.option("--system", metavar="TEXT", help="The system message; implies --chat.")
@decoding_options
@options.language
def command(
    model: str,
    text: str,
    chat: bool,
    system: str | None,
    explain: bool,
    **decoding: Unpack[Decoding],
) -> None:
    """Continue TEXT, and print only the continuation.

    Decoding is greedy unless --beam or a sampling option is given.

    \b
      workings generate gpt2 "The capital of France is" --max-tokens 10
      workings generate gpt2 "Once upon a time" --top-p 0.9 --seed 1 --explain
    """
    settings = settings_from(decoding)
    writer = Writer(open_model(model).network(text), settings)
    prompt = writer.prompt(text, chat, system)
    if explain:
        from workings.api.choices import explain_choices

        explain_choices(writer, prompt, model, click.echo)
        return
    written: list[int] = []
    for piece in writer.stream(prompt, written):
        write(piece)
    write("\n")
    writer.report_limit(prompt, written)
