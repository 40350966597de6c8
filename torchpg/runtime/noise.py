"""Counter-based noise: block k of a stream is a function of (seed, stream, k)."""

from collections.abc import Callable

import numpy as np
import torch

from torchpg.runtime.ports import cells

LEARNING, ASIDE = 1, 2
BLOCK_VALUES, BLOCK_ROWS = 2**16, 2048


class Noise:
    """A block of rows, and a cursor on the row in use. `used` is all that a checkpoint needs."""

    def __init__(
        self, draw: Callable[[np.random.Generator, int], np.ndarray], seed: int, stream: int
    ) -> None:
        self._draw, self._key = draw, (seed, stream)
        row = np.asarray(draw(np.random.default_rng(0), 1))[0]
        self.rows = min(BLOCK_ROWS, max(1, BLOCK_VALUES // max(row.size, 1)))
        self.block = torch.zeros((self.rows, *row.shape), dtype=torch.float64)
        self.cursor = torch.zeros(1, dtype=torch.int64)
        self._cursor = cells(self.cursor)
        self.seek(0)

    def seek(self, used: int) -> None:
        """Go to where `used` rows have been taken."""
        self._number, self._next = divmod(used, self.rows)
        self.block.numpy()[...] = self._draw(
            np.random.default_rng([*self._key, self._number]), self.rows
        )

    @property
    def used(self) -> int:
        return self._number * self.rows + self._next

    def take(self) -> None:
        """Put the cursor on the next row."""
        if self._next == self.rows:
            self.seek(self.used)
        self._cursor[0] = self._next
        self._next += 1

    def take_rows(self, most: int) -> slice:
        """Take up to `most` rows at once, for a kernel that moves its own cursor over them."""
        self.take()
        rows = slice(self._next - 1, min(self._next - 1 + most, self.rows))
        self._next = rows.stop
        return rows
