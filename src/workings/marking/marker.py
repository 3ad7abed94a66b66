"""Marks answers in the order that the model computes them, carrying the author's numbers on."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from workings.marking.authors_page import AuthorsPage, of_head
from workings.marking.causes import Candidate, Search, without_epsilon
from workings.marking.marks import MOST_CELLS, Mark, Marking, WrongCell
from workings.marking.matching import Standard
from workings.marking.paper import Answer, Paper, laid_out, shape_wanted
from workings.marking.question import Question
from workings.marking.rounding import FEW_CELLS, rounding_note
from workings.marking.variants import Rewrite, merged
from workings.messages import _
from workings.trace.step import Step

# Where the norm stands changes the inputs of these steps, and of no others.
_BESIDE_NORMS = ("q", "k", "v", "hidden", "gate", "residual", "norm", "output")


def mark_paper(paper: Paper) -> Marking:
    with np.errstate(all="ignore"):
        marks = Marker(paper).marks()
    return Marking(paper.name, marks, paper.subject, columns=paper.trace.columns)


class Marker:
    def __init__(self, paper: Paper, diagnose: bool = True) -> None:
        trace = paper.trace if paper.trace.carry is None else replace(paper.trace, carry=None)
        if any(answer.step not in trace.steps for answer in paper.answers):
            trace = trace.with_gradients()
        self._paper, self._trace, self._diagnose = paper, trace, diagnose
        self._page = AuthorsPage(trace, paper)
        self._habits: Rewrite = {}  # the mistakes and conventions found so far
        self._so_far: list[Mark] = []
        self._reread: dict[str, Iterator[Mark]] = {}  # marked only as far as needed

    def marks(self) -> tuple[Mark, ...]:
        return tuple(self._marking())

    def _marking(self) -> Iterator[Mark]:
        places = {name: place for place, name in enumerate(self._trace.steps)}
        ordered = sorted(self._paper.answers, key=lambda each: (places[each.step], each.head or 0))
        for name, group in itertools.groupby(ordered, key=lambda each: each.step):
            step = self._trace.steps[name]
            answers = [self._laid_out(each) for each in group]
            judged = [self._mark(each, step) for each in answers]
            self._page.enter(step, answers, [each.verdict for each in judged])
            self._so_far += judged
            for each in judged:
                unfinished = self._paper.against_key and each.blank_count
                yield replace(each, verdict="incomplete") if unfinished else each

    def question(self, answer: Answer) -> Question:
        """An answer beside the calculation from the givens alone."""
        answer = self._laid_out(answer)
        return Question(
            self._page.from_givens(answer.step), self._standard(answer), answer.head, {}
        )

    def _laid_out(self, answer: Answer) -> Answer:
        strict = self._paper.subject == "code"
        return answer._replace(written=laid_out(answer, self._trace.steps[answer.step], strict))

    def _standard(self, answer: Answer) -> Standard:
        return Standard(
            answer.written, self._paper.decimals, self._page.epsilon, self._page.longest_sum
        )

    # One answer.

    def _mark(self, answer: Answer, step: Step) -> Mark:
        standard = self._standard(answer)
        mark = Mark(
            answer.key,
            step.name,
            "ok" if standard.count else "incomplete",
            answer.head,
            answered_count=standard.count,
            blank_count=standard.values.size - standard.count,
            decimals=standard.decimals,
        )
        if not standard.values.size:
            return self._wrong(mark, answer, standard.answered, None, own=False)
        if not standard.count:
            return mark
        missing = _missing(answer, step)
        true = None if missing else of_head(self._trace.value(step.name), answer.head)
        untrue = np.asarray(standard.answered)
        if true is not None and true.shape == standard.values.shape:
            untrue = standard.excess(true) >= 0
            if not untrue.any():
                return mark

        question = Question(self._page.calculation(step.name), standard, answer.head, {})
        if missing and (question.expected is None or _has_gaps(question.expected, standard)):
            return replace(mark, verdict="unchecked", missing=missing)
        if self._paper.against_key and not standard.scale:  # zeros would follow from zeros
            return self._wrong(mark, answer, untrue, true, own=False)

        earlier = self._page.sources(step.name, answer.head)
        mark = replace(mark, follows=tuple(key for key, faulty in earlier.items() if faulty))
        wrong = question.wrong_cells()
        follows = wrong is not None and not (wrong & untrue).any()
        if passed := self._passed(mark, question, follows, bool(earlier) and not missing):
            if not missing:
                return passed
            note = _("It follows from your own earlier answers, which could not be checked.")
            return replace(passed, verdict="unchecked", missing=missing, notes=(note,))

        if wrong is None and true is not None:  # nothing of the author's leads to this shape
            mark = self._wrong(mark, answer, untrue, true, own=False)
        else:
            cells = untrue if wrong is None else wrong & untrue
            mark = self._wrong(mark, answer, cells, question.expected, own=True)
        return self._explained(mark, question) if self._diagnose else mark

    def _passed(self, mark: Mark, question: Question, follows: bool, after: bool) -> Mark | None:
        """For an answer that is not plainly true. `after`: it comes after other answers."""
        passed = replace(mark, verdict="carried" if mark.follows else "ok")
        if follows and not mark.follows:
            return passed
        # The author may have printed rounded numbers, and gone on with the full ones.
        if after and self._paper.doubts and self._unrounded(question, {}).fits({}):
            return replace(mark, follows=())
        if follows:
            return passed
        if (
            after
            and self._habits
            and mark.follows
            and self._unrounded(question, self._habits).fits({})
        ):
            return passed
        note = self._excuse(question) if self._diagnose else None
        return replace(passed, notes=(note,)) if note else None

    def _unrounded(self, question: Question, habits: Rewrite) -> Question:
        calculation = self._page.from_givens(question.calculation.target)
        return Question(calculation, question.standard, question.head, habits)

    def _excuse(self, question: Question) -> str | None:
        """A note on the harmless shortcut that gives the answer, if one does."""
        bare = without_epsilon(question.calculation.worked)
        if bare.rewrite and self._paper.subject == "sheet" and question.fits(bare.rewrite):
            return bare.notes[0]
        return rounding_note(question, {})

    def _wrong(
        self, mark: Mark, answer: Answer, cells: np.ndarray, expected: np.ndarray | None, own: bool
    ) -> Mark:
        """`own`: `expected` was worked out from the author's earlier answers."""
        written = answer.written
        mark = replace(mark, verdict="wrong", follows=mark.follows if own else ())
        if expected is None or expected.shape != written.shape:
            wanted = shape_wanted(answer, self._trace.steps[answer.step])
            right = wanted if expected is None else expected.shape
            return replace(mark, shapes=(written.shape, right))
        lead = () if answer.head is None else (answer.head,)
        listed = tuple(
            WrongCell(lead + at, float(written.values[at]), float(expected[at]), written.digits[at])
            for at in map(tuple, np.argwhere(cells)[:MOST_CELLS].tolist())
        )
        working = self._page.as_trace() if own else lambda: self._trace
        return replace(mark, cells=listed, wrong_count=int(np.sum(cells)), working=working)

    # Its cause.

    def _explained(self, mark: Mark, question: Question) -> Mark:
        search = Search(question)
        found = search.singles()
        if not found and self._so_far and search.near_misses:
            # Cutting off, and going on with the full numbers, is beyond half a unit's allowance.
            found = search.near_misses_that_fit(self._unrounded(question, self._habits))
        found = found or search.conventions() or self._by_rereading(mark, question)
        found = found or search.rounded_singles() or search.pairs()
        if found:
            self._habits = merged(self._habits, found[0].rewrite)
        elif twin := self._mistaken_for(question):
            note = _("These are the right numbers for another step: {step}.", step=twin)
            mark = replace(mark, notes=(note,))
        return with_findings(mark, found, search)

    def _mistaken_for(self, question: Question) -> str | None:
        """A step of the same sublayer, as when scaled scores are written under `scores`."""
        target, standard = question.calculation.target, question.standard
        scope = target.rpartition(".")[0]
        for name, step in self._trace.steps.items() if standard.count >= FEW_CELLS else ():
            if step.kind == "step" and step.available and name.rpartition(".")[0] == scope != "":
                value = of_head(self._trace.value(name), question.head if step.heads else None)
                if value.shape == standard.values.shape and standard.excess(value).max() < 0:
                    return name
        return None

    def _by_rereading(self, mark: Mark, question: Question) -> list[Candidate]:
        # Reading a sheet again is slow, and what it could explain changes many cells.
        if mark.cells and 4 * mark.wrong_count <= mark.answered_count:
            return []
        first = all(each.verdict != "wrong" for each in self._so_far)
        by_norms = any(step.role in _BESIDE_NORMS for step in question.calculation.worked)
        for line, reread in self._paper.rereadings.items():
            if not (
                by_norms if line.startswith("norm_placement") else first or line in self._reread
            ):
                continue
            if line not in self._reread:
                other = reread()
                self._reread[line] = Marker(other, diagnose=False)._marking() if other else iter(())
            self._reread[line], there = itertools.tee(self._reread[line])
            # It must not spoil the answers that earned their mark without it.
            if _all_earn({mark.key, *(m.key for m in self._so_far if m.earns_mark)}, there):
                return [Candidate({}, conventions=(line,))]
        return []


def _all_earn(keys: set[str], marks: Iterator[Mark]) -> bool:
    wanted = itertools.islice((each for each in marks if each.key in keys), len(keys))
    earning = itertools.takewhile(lambda each: each.earns_mark, wanted)
    return len(list(earning)) == len(keys)


def with_findings(mark: Mark, found: Sequence[Candidate], search: Search) -> Mark:
    """`mark`, with what the search found, or with what can be said if it found nothing."""
    notes = found[0].notes if found else ()
    if not found and (line := search.other_model()):
        notes = (_("These are the numbers of a different model, one with {line}.", line=line),)
    elif not found and search.cut_short:
        notes = (_("Not every mistake was tried. Give more of the steps before this one."),)
    explanations = tuple(each.explanation for each in found)
    return replace(mark, explanations=explanations, notes=(*mark.notes, *notes))


def _missing(answer: Answer, step: Step) -> tuple[str, ...]:
    """What the givens lack, for the heads that were answered."""
    answered = answer.written.answered
    if answer.head is not None or not step.heads or answered.shape[:1] != (step.heads,):
        return step.missing(answer.head)
    heads = (head for head in range(step.heads) if answered[head].any())
    return tuple(dict.fromkeys(name for head in heads for name in step.missing(head)))


def _has_gaps(expected: np.ndarray, standard: Standard) -> bool:
    where = standard.answered if expected.shape == standard.values.shape else True
    return not expected.size or bool((np.isnan(expected) & where).any())
