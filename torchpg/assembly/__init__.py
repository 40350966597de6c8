"""From a user's choices to a `Learner` and its first state: defaults, refusals and construction."""

from torchpg.assembly.build import Assembly, assemble
from torchpg.assembly.recipe import Recipe

__all__ = ["Assembly", "Recipe", "assemble"]
