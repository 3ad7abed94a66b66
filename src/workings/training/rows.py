"""Many rows of different lengths in two flat arrays: a Python list would take ten times as much."""

from array import array
from collections.abc import Iterable, Iterator, Sequence

import numpy as np


class Texts:
    """Sentences, held as UTF-8."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.data = bytearray()
        self.bounds = array("q", [0])
        for text in texts:
            self.append(text)

    def append(self, text: str) -> None:
        self.data += text.encode()
        self.bounds.append(len(self.data))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, index: int) -> str:
        return self.data[self.bounds[index] : self.bounds[index + 1]].decode()

    def __iter__(self) -> Iterator[str]:
        return (self[index] for index in range(len(self)))

    def select(self, indices: Iterable[int]) -> "Texts":
        return Texts(self[index] for index in indices)


class IdRows:
    """Rows of token numbers: two bytes a token, unless the vocabulary needs four."""

    def __init__(self, vocabulary_size: int) -> None:
        self._ids = array("H" if vocabulary_size <= 2**16 else "I")
        self._bounds = array("q", [0])

    def append(self, row: Sequence[int]) -> None:
        self._ids.extend(row)
        self._bounds.append(len(self._ids))

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: int) -> list[int]:
        return self._ids[self._bounds[index] : self._bounds[index + 1]].tolist()

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self._bounds)

    def share_of(self, token: int) -> float:
        return float(np.mean(np.asarray(self._ids) == token))

    @property
    def nbytes(self) -> int:
        return np.asarray(self._ids).nbytes + np.asarray(self._bounds).nbytes

    def padded(self, indices: np.ndarray, pad_id: int) -> tuple[np.ndarray, np.ndarray]:
        """The chosen rows as ids [batch, token], and their lengths [batch]."""
        bounds = np.asarray(self._bounds)  # a view, not a copy
        starts = bounds[indices]
        lengths = bounds[indices + 1] - starts
        places = np.arange(lengths.max())
        ids = np.asarray(self._ids).take(starts[:, None] + places, mode="clip").astype(np.int64)
        return np.where(places < lengths[:, None], ids, pad_id), lengths
