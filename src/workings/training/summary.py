"""What a finished run has to say for itself."""

from pathlib import Path

from workings.messages import _, ngettext
from workings.training.job import Outcome


def summary(outcome: Outcome, folder: Path | None = None) -> str:
    history, scores = outcome.history, outcome.scores
    translator = outcome.network.config.architecture == "encoder-decoder"
    lines = [
        ngettext(
            "Trained for {n:,} step in {seconds:,.0f} s.",
            "Trained for {n:,} steps in {seconds:,.0f} s.",
            history.step,
            seconds=history.seconds,
        )
    ]
    if scores is None:
        lines.append(_("Nothing was held out for validation, so there is no score."))
    elif translator:
        lines.append(
            _(
                "On {count:,} unseen sentences: {exact:.1f}% exact, BLEU {bleu:.1f}, "
                "chrF {chrf:.1f}, loss {loss:.3f}.",
                **vars(scores),
            )
        )
    else:
        lines.append(
            _("On unseen text: {exact:.1f}% of next tokens right, loss {loss:.3f}.", **vars(scores))
        )
    if folder is not None:
        lines.append(
            _(
                'Saved in {folder}. Try: workings {command} "{folder}" TEXT',
                folder=folder,
                command="translate" if translator else "generate",
            )
        )
    return "\n".join(lines)
