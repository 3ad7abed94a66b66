"""Backpropagation, recorded as ordinary steps. Each operation supplies its own derivative.

grad.NAME             the gradient of the loss at a step or a parameter
grad.NAME.via.READER  the part of it that comes back through one of several readers
grad.NAME.ROLE        something that NAME's derivative needs, such as a norm's `x_hat`
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workings.messages import WorkingsError, _
from workings.operations.base import Backward, Term
from workings.operations.elementwise import Add, Block, Zeros
from workings.operations.moves import Copy, EachHead, MergeHeads
from workings.operations.products import Product
from workings.operations.rows import CrossEntropy, CrossEntropyBackward, Softmax
from workings.trace.step import Step, link
from workings.trace.trace import Trace
from workings.trace.updates import update_steps


class Subject(NamedTuple):
    """What a `grad.` or `updated.` step is about. Names are those of the forward pass."""

    of: str
    via: str | None = None  # the reader that a partial gradient comes back through
    aid: str | None = None  # the role of a step that only serves a derivative


class _Reader(NamedTuple):
    name: str
    place: int  # among its inputs


def training_steps(trace: Trace) -> dict[str, Step]:
    """Every `grad.` step from the loss backwards, then every `updated.` step. Computes nothing."""
    if "loss" not in trace.steps:
        raise WorkingsError(
            _(
                "Gradients need a loss, and a loss needs the tokens that the model should "
                "predict. Give labels in the worksheet, or --target."
            )
        )
    forward = _with_softmax(trace.steps)
    backward = _BackwardPass(trace, forward)
    gradients = backward.record()
    needed = [step for name, step in forward.items() if name in backward.needed]
    return gradients | update_steps(trace, needed, gradients)


def subject_of(trace: Trace, name: str) -> Subject:
    """Read the full name of a `grad.` or `updated.` step."""
    rest = name.partition(".")[2]
    if rest in trace.steps:
        return Subject(rest)
    of, via, ending = rest.partition(".via.")
    if not via:
        of, _dot, aid = rest.rpartition(".")
        return Subject(of, aid=aid)
    readers = (step.name for step in trace.steps.values() if of in step.inputs)
    return Subject(
        of, next((each for each in readers if f".{each}".endswith(f".{ending}")), ending)
    )


def _with_softmax(steps: Mapping[str, Step]) -> dict[str, Step]:
    """Given probabilities still count as the softmax of the logits: p − y needs nothing else."""
    probabilities = steps["probabilities"]
    if probabilities.origin is None:
        return dict(steps)
    computed = probabilities._replace(operation=Softmax(), inputs=("logits",), used=("logits",))
    return {**steps, "probabilities": computed}


class _BackwardPass:
    def __init__(self, trace: Trace, forward: Mapping[str, Step]) -> None:
        self._trace = trace
        self._forward = forward
        self._recorded: dict[str, Step] = {}
        self.needed = {"loss"}  # the steps that the loss depends on
        self._readers: dict[str, list[_Reader]] = defaultdict(list)  # the latest first
        for step in reversed([*forward.values()]):
            if step.name in self.needed:
                for place, name in enumerate(step.inputs):
                    self.needed.add(name)
                    self._readers[name].append(_Reader(step.name, place))

    def record(self) -> dict[str, Step]:
        in_use = self._in_use()
        for step in reversed([*self._forward.values()]):
            if step.name == "loss" or step.role == "ids":
                continue
            if step.name in self.needed:
                self._record_gradient(step.name)
            elif term := self._view_gradient(step):
                self._record(f"grad.{step.name}", term, step.name)
            elif step.name in in_use and not self._is_late_view(step):
                self._record(f"grad.{step.name}", Term(Zeros(step.axes), ()), step.name)
            if step.role in ("context", "w_v"):
                self._record_late_view(step)
        return self._recorded

    def _in_use(self) -> set[str]:
        """What gets zeros if a given cuts it off from the loss. A worksheet's loose ends do not."""
        if not self._forward["loss"].available:
            return set()
        steps = self._forward.values()
        loose = {name for step in steps if not step.available for name in step.inputs}
        stored = {step.name for step in steps if step.origin == "weights"}
        return stored | {step.name for step in self._trace.reached()} - loose

    def _record_gradient(self, name: str) -> None:
        readers, total = self._readers[name], f"grad.{name}"
        if len(readers) == 1:
            self._record(total, self._through(readers[0]), readers[0].name)
            return
        parts = [f"{total}.via.{ending}" for ending in _endings(name, readers)]
        for part, reader in zip(parts, readers, strict=True):
            self._record(part, self._through(reader), reader.name)
        self._record(total, Term(Add(), tuple(parts)), name)

    def _through(self, reader: _Reader) -> Term:
        """The gradient that one reader hands back to one of its inputs."""
        step, loss = self._forward[reader.name], self._forward["loss"].operation
        if step.name == "probabilities" and step.patch is None and isinstance(loss, CrossEntropy):
            return Term(CrossEntropyBackward(loss, at_logits=True), (step.name,))
        # The result as it was computed, since a softmax's derivative reads all of its row.
        result = step.name if step.patch is None else Term(step.operation, step.inputs, "computed")
        axes = tuple(self._forward[each].axes for each in step.inputs)
        at = Backward(self._passed_on(step), result, step.inputs, axes)
        return step.operation.derivative(reader.place, at)

    def _passed_on(self, step: Step) -> str | Term:
        if step.patch is None:
            return f"grad.{step.name}"
        return Term(Block(~np.isnan(step.patch)), (f"grad.{step.name}",), "passed_on")

    def _record(self, name: str, term: Term, owner: str) -> str:
        """Record `term` as `name`, after the terms that it reads, which are named for `owner`."""
        if name not in self._recorded:
            names = [
                self._record(f"grad.{owner}.{each.role}", each, owner)
                if isinstance(each, Term)
                else each
                for each in term.inputs
            ]
            inputs = [self._recorded.get(each) or self._trace.steps[each] for each in names]
            self._recorded[name] = link(name, term.operation, inputs, "gradient")
        return name

    # Views are other ways to write what the loss depends on, so they have gradients too.
    # They hand nothing back: the steps that they stand for have done that already.

    def _view_gradient(self, step: Step) -> Term | None:
        output = self._forward.get(step.name.removesuffix("delta") + "output")
        if step.role != "delta" or output is None or output.origin is not None:
            return None
        if output.name not in self.needed:
            return None
        gradient = self._passed_on(output)
        if isinstance(gradient, Term):
            gradient = self._record(f"grad.{output.name}.{gradient.role}", gradient, output.name)
        return Term(EachHead(step.axes[0]), (gradient,))

    def _is_late_view(self, step: Step) -> bool:
        if step.role == "concat":
            return step.name.removesuffix("concat") + "context" in self.needed
        return step.role == "w_vo"

    def _record_late_view(self, step: Step) -> None:
        """`concat`, when `delta` has taken its place, and `w_vo`: each needs a later gradient."""
        scope = step.name.removesuffix(step.role)
        if step.name not in self.needed:
            return
        if step.role == "context":
            if f"{scope}concat" in self._forward:
                term = Term(MergeHeads(), (f"grad.{step.name}",))
                self._record(f"grad.{scope}concat", term, step.name)
        elif f"{scope}w_o" not in self._forward:
            self._record(f"grad.{scope}w_vo", Term(Copy(), (f"grad.{step.name}",)), step.name)
        elif not any(self._is_set(scope + role) for role in _BETWEEN_W_V_AND_W_O):
            # delta = weights·(X·W_VO), so the gradient goes back through two products.
            weights, x = f"{scope}weights", self._forward[f"{scope}v"].inputs[0]
            to_keys = Product("hqd,hqk->hkd", ("head", "token", "dim"))
            offered = Term(to_keys, (f"grad.{scope}delta", weights), "offered")
            term = Term(Product("hto,ti->hio", ("head", "in", "out")), (offered, x))
            self._record(f"grad.{scope}w_vo", term, f"{scope}w_vo")

    def _is_set(self, name: str) -> bool:
        step = self._forward.get(name)
        return step is not None and (step.origin is not None or step.patch is not None)


_BETWEEN_W_V_AND_W_O = ("v", "shared_v", "context", "concat", "delta")


def _endings(name: str, readers: Sequence[_Reader]) -> list[str]:
    """The shortest endings that tell `readers` from each other, and from the step they read."""
    paths = [each.split(".") for each in (name, *(reader.name for reader in readers))]
    for length in range(1, max(map(len, paths)) + 1):
        own, *endings = (".".join(path[-length:]) for path in paths)
        if len(set(endings)) == len(endings) and (own not in endings or length > 1):
            return endings
    return [f"{reader.name}.{reader.place}" for reader in readers]  # one step reads it twice
