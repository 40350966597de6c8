"""Recursive LSTD(λ) in NumPy, in place and in float64."""

import numpy as np
from bursts import LSTD_OPTIONS, Burst, feed_transitions, timed
from scipy.linalg.blas import dger

BLOCK_BYTES = 2**18
EINSUM_FROM = 128  # The fastest outer product is `dot` below this size, and `einsum` from it on.


class LSTD:
    """With `blas`, the rank-one update is SciPy's `dger`, which NumPy does not offer."""

    def __init__(self, size: int, gamma: float, lam: float, epsilon: float, blas: bool) -> None:
        self.gamma, self.decay, self.blas = gamma, gamma * lam, blas
        self.inverse = np.eye(size) / epsilon
        self.trace, self.weights = np.zeros(size), np.zeros(size)
        # The outer product is made a few rows at a time, so that it stays in the cache.
        self.block = np.empty((min(size, BLOCK_BYTES // (8 * size)), size))

    def update(self, phi: np.ndarray, reward: float, next_phi: np.ndarray) -> None:
        self.trace *= self.decay
        self.trace += phi
        difference = phi - self.gamma * next_phi
        row, gain = difference.dot(self.inverse), self.inverse.dot(self.trace)
        gain /= 1 + row.dot(self.trace)
        self.weights += gain * (reward - difference.dot(self.weights))
        if self.blas:
            dger(-1.0, row, gain, a=self.inverse.T, overwrite_a=True)
            return
        rows = len(self.block)
        for at in range(0, len(gain), rows):
            if len(row) < EINSUM_FROM:
                np.dot(gain[at : at + rows, None], row[None], out=self.block)
            else:
                np.einsum("i,j->ij", gain[at : at + rows], row, out=self.block)
            self.inverse[at : at + rows] -= self.block


def start(features: int, blas: bool = False) -> Burst:
    return timed(feed_transitions(LSTD(features, blas=blas, **LSTD_OPTIONS).update, features))
