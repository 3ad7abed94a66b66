"""How far a run has come, and the losses on the way."""

import csv
import io
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from workings.messages import WorkingsError


class Diverged(WorkingsError):
    """The loss stopped being a number."""


class Point(NamedTuple):
    """A line of metrics.csv. Losses are cross-entropy a token, without label smoothing."""

    step: int
    epoch: float
    seconds: float
    tokens: int  # predicted so far
    learning_rate: float
    loss: float  # the mean since the last point, with dropout
    validation_loss: float | None


@dataclass
class History:
    step: int = 0
    seconds: float = 0.0
    tokens: int = 0
    recent_loss: float = 0.0  # summed since the last point
    points: list[Point] = field(default_factory=list)

    def latest(self, epoch: float, learning_rate: float, validation_loss: float | None) -> Point:
        loss = self.recent_loss / (self.tokens - (self.points[-1].tokens if self.points else 0))
        return Point(
            self.step, epoch, self.seconds, self.tokens, learning_rate, loss, validation_loss
        )

    def keep(self, point: Point) -> None:
        self.points.append(point)
        self.recent_loss = 0.0

    def losses(self) -> list[tuple[int, float]]:
        return [(point.step, point.loss) for point in self.points]

    def validation_losses(self) -> list[tuple[int, float]]:
        pairs = ((point.step, point.validation_loss) for point in self.points)
        return [(step, loss) for step, loss in pairs if loss is not None]

    @classmethod
    def from_csv(cls, text: str) -> Self:
        points = [
            Point(
                int(row["step"]),
                float(row["epoch"]),
                float(row["seconds"]),
                int(row["tokens"]),
                float(row["learning_rate"]),
                float(row["loss"]),
                float(row["validation_loss"]) if row["validation_loss"] else None,
            )
            for row in csv.DictReader(io.StringIO(text))
        ]
        if not points:
            return cls()
        return cls(points[-1].step, points[-1].seconds, points[-1].tokens, points=points)

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(Point._fields)
        for point in self.points:
            writer.writerow(f"{cell:.6g}" if isinstance(cell, float) else cell for cell in point)
        return text.getvalue()
