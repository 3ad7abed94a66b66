"""Marks answers in the order that the model computes them, carrying the author's numbers on."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from workings.marking.calculation import Calculation, Entered
from workings.marking.causes import Candidate, Search, without_epsilon
from workings.marking.marks import MOST_CELLS, Mark, Marking, WrongCell
from workings.marking.matching import FLOAT32, Standard, answer_doubt, epsilon_of
from workings.marking.paper import Answer, Paper, laid_out, shape_wanted
from workings.marking.question import Question
from workings.marking.rounding import rounding_note
from workings.marking.variants import Rewrite, merged
from workings.messages import WorkingsError, _
from workings.trace.step import Step, link
from workings.trace.trace import Trace
from workings.trace.views import keeping_views_true


def mark_paper(paper: Paper) -> Marking:
    with np.errstate(all="ignore"):
        marks = Marker(paper).marks()
    return Marking(paper.name, marks, paper.subject, columns=paper.trace.columns)


class _Marked(NamedTuple):
    answer: Answer
    mark: Mark
    faulty: bool  # whatever follows from it carries an error


class Marker:
    def __init__(self, paper: Paper, diagnose: bool = True) -> None:
        trace = paper.trace if paper.trace.carry is None else replace(paper.trace, carry=None)
        if any(answer.step not in trace.steps for answer in paper.answers):
            trace = trace.with_gradients()
        self._paper, self._trace, self._diagnose = paper, trace, diagnose
        self._steps = trace.steps  # rewired where the author goes by way of `delta`
        self._entered: dict[str, Entered] = {}
        self._marked: dict[str, list[_Marked]] = {}
        self._habits: Rewrite = {}  # the mistakes and conventions found so far
        self._epsilon = max(paper.epsilon, FLOAT32 if trace.dtype is np.float32 else 0)
        self._reread: dict[str, dict[str, Mark]] = {}

    def marks(self) -> tuple[Mark, ...]:
        places = {name: place for place, name in enumerate(self._trace.steps)}
        ordered = sorted(self._paper.answers, key=lambda each: (places[each.step], each.head or 0))
        for name, group in itertools.groupby(ordered, key=lambda each: each.step):
            step = self._trace.steps[name]
            own = self._calculation(name, self._entered)
            answers = [each._replace(written=laid_out(each, step)) for each in group]
            self._marked[name] = [self._mark(each, step, own) for each in answers]
            self._enter(step, answers, own)
        return tuple(each.mark for group in self._marked.values() for each in group)

    def question(self, answer: Answer) -> Question:
        """An answer beside the calculation from the givens alone."""
        answer = answer._replace(written=laid_out(answer, self._trace.steps[answer.step]))
        calculation = self._calculation(answer.step, {})
        return Question(calculation, self._standard(answer, calculation), answer.head, {})

    def _calculation(self, name: str, entered: Mapping[str, Entered]) -> Calculation:
        steps = self._steps if entered else self._trace.steps
        return Calculation(self._trace, steps, name, dict(entered), self._paper.doubts)

    def _standard(self, answer: Answer, calculation: Calculation) -> Standard:
        return Standard(
            answer.written, self._paper.decimals, self._epsilon, calculation.longest_sum
        )

    # One answer.

    def _mark(self, answer: Answer, step: Step, own: Calculation) -> _Marked:
        standard = self._standard(answer, own)
        mark = Mark(
            answer.key,
            step.name,
            "incomplete",
            answer.head,
            answered_count=standard.count,
            blank_count=standard.values.size - standard.count,
            decimals=standard.decimals,
        )
        if not standard.count:
            return _Marked(answer, mark, faulty=False)
        mark = self._judge(mark, answer, step, Question(own, standard, answer.head, {}))
        faulty = mark.verdict in ("wrong", "carried")
        if self._paper.against_key and mark.blank_count:
            mark = replace(mark, verdict="incomplete")
        return _Marked(answer, mark, faulty)

    def _judge(self, mark: Mark, answer: Answer, step: Step, question: Question) -> Mark:
        standard, missing = question.standard, _missing(answer, step)
        true = None if missing else _part(self._trace.value(step.name), answer.head)
        untrue = np.asarray(standard.answered)
        if true is not None and true.shape == standard.values.shape:
            untrue = standard.excess(true) >= 0
            if not untrue.any():
                return replace(mark, verdict="ok")

        expected = question.expected
        if missing and (expected is None or _has_gaps(expected, standard)):
            return replace(mark, verdict="unchecked", missing=missing)
        earlier = self._sources(step.name, answer.head)
        follows = tuple(each.answer.key for each in earlier if each.faulty)
        passed = replace(mark, verdict="carried" if follows else "ok", follows=follows)
        if missing:
            note = _("It follows from your own earlier answers, which could not be checked.")
            passed = replace(passed, verdict="unchecked", missing=missing, notes=(note,))

        if earlier and not missing and (self._paper.doubts or standard.from_code) and follows:
            # The true value has an allowance of its own, and matching it outranks carrying.
            if not standard.from_code and self._unrounded(question, {}).fits({}):
                return replace(mark, verdict="ok")
        idle = self._paper.against_key and not standard.scale  # zeros follow from zeros
        wrong = None if idle else question.wrong_cells()
        if wrong is not None and not (wrong & untrue).any():
            return passed
        if earlier and not missing and not idle:
            # The author may have printed rounded numbers, and gone on with the full ones.
            if self._paper.doubts and not follows and self._unrounded(question, {}).fits({}):
                return passed
            if self._habits and follows and self._unrounded(question, self._habits).fits({}):
                return passed
        if not idle and (note := self._excuse(question)):
            return replace(passed, notes=(*passed.notes, note))

        if idle or wrong is None:  # nothing of the author's leads here
            wrong, expected = untrue, true if true is not None else expected
        mark = self._with_cells(replace(mark, verdict="wrong"), answer, wrong & untrue, expected)
        from_own = expected is question.expected
        mark = replace(
            mark,
            follows=follows if from_own else (),
            working=partial(_with_answers, self._trace, dict(self._entered) if from_own else {}),
        )
        return (
            self._explained(mark, question, bool(earlier)) if self._diagnose and not idle else mark
        )

    def _unrounded(self, question: Question, habits: Rewrite) -> Question:
        calculation = self._calculation(question.calculation.target, {})
        return Question(calculation, question.standard, question.head, habits)

    def _excuse(self, question: Question) -> str | None:
        """A note on the harmless shortcut that gives the answer, if one does."""
        bare = without_epsilon(question.calculation.worked)
        if bare.rewrite and self._paper.subject == "sheet" and question.fits(bare.rewrite):
            return bare.notes[0]
        return rounding_note(question, {})

    def _with_cells(
        self, mark: Mark, answer: Answer, wrong: np.ndarray, expected: np.ndarray | None
    ) -> Mark:
        written = answer.written
        if expected is None or expected.shape != written.shape:
            wanted = shape_wanted(answer, self._trace.steps[answer.step])
            return replace(
                mark, shapes=(written.shape, wanted if expected is None else expected.shape)
            )
        lead = () if answer.head is None else (answer.head,)
        places = [tuple(place) for place in np.argwhere(wrong)[:MOST_CELLS].tolist()]
        cells = tuple(
            WrongCell(lead + at, float(written.values[at]), float(expected[at]), written.digits[at])
            for at in places
        )
        return replace(mark, cells=cells, wrong_count=int(np.sum(wrong)))

    def _sources(self, name: str, head: int | None) -> list[_Marked]:
        """The earlier answers that a step, or one head of it, is computed from."""
        found: dict[str, _Marked] = {}
        seen, pending = set(), [(name, head)]
        while pending:
            reader, head = pending.pop()
            for source in self._steps[reader].used:
                same_heads = self._steps[source].heads == self._steps[reader].heads
                part = head if same_heads else None
                if (source, part) in seen:
                    continue
                seen.add((source, part))
                for each in self._marked.get(source, ()):
                    overlaps = part is None or each.answer.head in (None, part)
                    if overlaps and each.mark.answered_count:
                        found[each.answer.key] = each
                own = self._entered.get(source)
                if own is None or not np.all(_part(own.answered, part)):
                    pending.append((source, part))
        return list(found.values())

    # Its cause.

    def _explained(self, mark: Mark, question: Question, after_others: bool) -> Mark:
        search = Search([question])
        found = search.singles()
        if not found and after_others and not question.standard.from_code:
            steps = question.calculation.worked
            found = Search([self._unrounded(question, self._habits)], steps).singles()
        found = found or search.conventions() or self._by_rereading(mark)
        found = found or search.rounded_singles() or search.pairs()
        if found:
            self._habits = merged(self._habits, found[0].rewrite)
        return with_findings(mark, found, search)

    def _by_rereading(self, mark: Mark) -> list[Candidate]:
        for line, reread in self._paper.rereadings.items():
            if line not in self._reread:
                other = reread()
                marks = Marker(other, diagnose=False).marks() if other else ()
                self._reread[line] = {each.key: each for each in marks}
            there = self._reread[line].get(mark.key)
            if there and (there.verdict == "ok" or (there.verdict == "carried" and mark.follows)):
                return [Candidate({}, conventions=(line,))]
        return []

    # Going on with the author's numbers.

    def _enter(self, step: Step, answers: Sequence[Answer], own: Calculation) -> None:
        answers = [each for each in answers if not each.written.blank]
        answers = [
            each for each in answers if each.written.values.ndim == len(shape_wanted(each, step))
        ]
        if not answers:
            return
        first = answers[0]
        shape = (
            first.written.shape if first.head is None else (step.heads or 1, *first.written.shape)
        )
        values, doubt = np.full(shape, np.nan), np.zeros(shape)
        answered = np.zeros(shape, dtype=bool)
        for each in answers:
            place, written = ... if each.head is None else each.head, each.written
            if values[place].shape == written.shape:
                values[place] = np.where(written.answered, written.values, values[place])
                answered[place] |= written.answered
                if written.dtype is None:
                    doubt[place] = answer_doubt(written, self._paper.decimals)
                self._epsilon = max(self._epsilon, epsilon_of(written))

        if doubt.any():
            # What was worked out from rounded numbers is itself rounded, however exactly.
            exact = [self._trace.value(step.name)] if step.available else []
            exact += [] if own.doubts else [own.run({})[step.name]]  # type: ignore[list-item]
            for computed in exact:
                if computed is not None and computed.shape == shape:
                    doubt = np.where(np.abs(values - computed) <= 1e-12 * np.abs(values), 0, doubt)
        self._entered[step.name] = Entered(values, answered, doubt, bool(answered.all()))
        for name, (operation, inputs) in keeping_views_true(self._steps, [step.name]).items():
            sources = [self._steps[each] for each in inputs]
            self._steps = {
                **self._steps,
                name: link(name, operation, sources, self._steps[name].kind),
            }


def with_findings(mark: Mark, found: Sequence[Candidate], search: Search) -> Mark:
    """`mark`, with what the search found, or with what can be said if it found nothing."""
    notes = found[0].notes if found else ()
    if not found and (line := search.other_model()):
        notes = (_("These are the numbers of a different model, one with {line}.", line=line),)
    elif not found and search.cut_short:
        notes = (_("Not every mistake was tried. Give more of the steps before this one."),)
    explanations = tuple(each.explanation for each in found)
    return replace(mark, explanations=explanations, notes=(*mark.notes, *notes))


def _part(value: np.ndarray, head: int | None) -> np.ndarray:
    return value if head is None or head >= len(value) else value[head]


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


def _with_answers(trace: Trace, entered: Mapping[str, Entered]) -> Trace:
    for name, own in entered.items():
        try:
            trace = trace.with_values({name: own.values})
        except WorkingsError:  # such as ids beyond the vocabulary
            continue
    return trace
