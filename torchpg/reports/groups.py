"""Pooling runs into groups of seeds, sorting those by task, and naming both."""

from collections.abc import Sequence
from dataclasses import dataclass

from torchpg.reports.runs import Run, Seed
from torchpg.reports.settings import (
    MAIN_CHOICES,
    Settings,
    Values,
    describe,
    differing,
    identity,
    order,
    partition,
    show,
)


@dataclass(frozen=True)
class Group:
    """The seeds of one configuration. `name` is the user's; `values` tell it from the others."""

    label: str
    name: str | None
    values: Values
    seeds: list[Seed]


@dataclass(frozen=True)
class Task:
    title: str
    groups: list[Group]

    @property
    def seeds(self) -> list[Seed]:
        return [seed for group in self.groups for seed in group.seeds]


@dataclass(frozen=True)
class _Entry:
    name: str | None
    settings: Settings
    run: Run


def group_runs(named_runs: Sequence[tuple[str | None, Run]]) -> list[Task]:
    """Runs are pooled if they agree in all but bookkeeping, and the user named them alike."""
    entries = [_Entry(name, Settings.of(run.config), run) for name, run in named_runs]
    keys = {same[0].name: _telling_keys(same) for same in partition(entries, lambda e: e.name)}
    names = list(keys)
    tasks = []
    for on_task in partition(entries, lambda entry: identity(entry.settings.task)):
        pools = partition(on_task, lambda entry: (entry.name, identity(entry.settings.agent)))
        groups = [_group(pool, keys[pool[0].name]) for pool in pools]
        groups.sort(key=lambda g: (names.index(g.name), [*map(order, g.values.values())]))
        tasks.append(Task(_title(on_task[0].settings.task, entries), groups))
    return sorted(tasks, key=lambda task: task.title)


def _telling_keys(entries: list[_Entry]) -> list[str]:
    """The keys worth a place in a label.

    Defaults follow from the task, and a part's options follow from the choice of parts. So a key
    counts only if it varies while those are held.
    """
    settings = [entry.settings for entry in entries]
    choices = {key for each in settings for key in each.choices if "." not in key}
    keys = differing(each.agent for each in settings) & choices
    for on_task in partition(settings, lambda each: identity(each.task)):
        keys |= {key for key in differing(each.agent for each in on_task) if "." not in key}
        for alike in partition(on_task, lambda each: each.chosen(nested=False)):
            nested = {key for each in alike for key in each.choices}
            keys |= differing(each.agent for each in alike) & nested
        for alike in partition(on_task, lambda each: each.chosen(nested=True)):
            keys |= differing(each.agent for each in alike)
    return [key for key in MAIN_CHOICES if key in keys] + sorted(keys.difference(MAIN_CHOICES))


def _group(pool: list[_Entry], keys: list[str]) -> Group:
    name, agent = pool[0].name, pool[0].settings.agent
    values = {key: agent[key] for key in keys if key in agent}
    copies = partition((seed for entry in pool for seed in entry.run.seeds), lambda s: s.number)
    # A seed gives the same numbers each time, so a second copy is no new evidence.
    seeds = [max(each, key=lambda s: (s.steps, s.status == "finished")) for each in copies]
    # The average objective has no γ, and its own key already says so.
    shown = {key: value for key, value in values.items() if (key, value) != ("gamma", None)}
    label = describe(name, shown) or show(agent.get("algo") or pool[0].run.folder.name)
    return Group(label, name, values, sorted(seeds, key=lambda seed: seed.number))


def _title(task: Values, entries: list[_Entry]) -> str:
    tasks = (entry.settings.task for entry in entries)
    keys = differing(other for other in tasks if other["env"] == task["env"])
    values = {key: task[key] for key in sorted(keys) if task.get(key) is not None}
    return describe(show(task["env"]), values)
