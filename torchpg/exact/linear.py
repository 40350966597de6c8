"""The linear systems of Markov chains."""

import torch
from torch import Tensor


def solve(matrix: Tensor, target: Tensor) -> Tensor:
    """matrix⁻¹·target, for a matrix that is regular but for rounding."""
    solution, failed = torch.linalg.solve_ex(matrix, target)
    return finite(solution.where(failed == 0, torch.nan))


def sum_until_exit(moves: Tensor, exits: Tensor, target: Tensor) -> Tensor:
    """(I − moves)⁻¹·target, where `exits` is what each row of `moves` lacks of 1.

    It eliminates half of the states at a time and never subtracts, after Grassmann, Taksar and
    Heyman. A general solver computes 1 − (1 − p), which is 0 for the p of a trained softmax.
    """
    size = len(moves)
    if size <= 1:
        return target / exits[:, None]
    half = size // 2
    across, back = moves[:half, half:], moves[half:, :half]
    wanted = torch.column_stack([across, exits[:half], target[:half]])
    first = sum_until_exit(moves[:half, :half], exits[:half] + across.sum(1), wanted)
    folded = torch.column_stack([moves[half:, half:], exits[half:], target[half:]]) + back @ first
    rest = size - half
    second = sum_until_exit(folded[:, :rest], folded[:, rest], folded[:, rest + 1 :])
    return torch.cat([first[:, rest + 1 :] + first[:, :rest] @ second, second])


def finite(solution: Tensor) -> Tensor:
    """`solution`, unless rounding has destroyed it."""
    if not solution.isfinite().all():
        raise ValueError(
            "This policy leaves some states so rarely that float64 cannot tell it from never, "
            "so its equations are singular. Round its smallest probabilities to 0."
        )
    return solution
