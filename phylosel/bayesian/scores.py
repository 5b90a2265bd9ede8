"""DIC, WAIC and MDL for the models that were sampled, as tasks."""

import math
import zlib
from typing import Any

import numpy as np

from phylosel.bayesian.description_length import POINTS, description_length, log_volume
from phylosel.bayesian.evidence import Weighed, log_evidences
from phylosel.bayesian.predictive import dic, waic
from phylosel.bayesian.settings import Settings
from phylosel.data.tree import Tree
from phylosel.engine.fitter import Fitter
from phylosel.parallel.threads import Pending, Threads
from phylosel.results.selection import Selection
from phylosel.selection.pipeline import Progress

_MOST_DESCRIBED = 8  # models get an MDL


def score(
    models: list[Weighed],
    workers: Threads[Fitter],
    tree: Tree,
    selection: Selection,
    settings: Settings,
    progress: Progress,
) -> list[dict[str, float]]:
    """Each model's DIC, WAIC and MDL with their errors, as far as it gets them."""
    order = [i for i in np.argsort(-log_evidences(models), kind="stable").tolist() if models[i].sampled]

    def volume(fitter: Fitter, model: Weighed, point: int) -> float:
        fitter.check()
        seed = [selection.run.options.seed, zlib.crc32(f"{model.fit.name} MDL".encode()), point]
        return log_volume(model.fit, tree, np.random.default_rng(seed))

    tasks: dict[tuple[int, str], list[Pending[Any]]] = {
        (i, name): [workers.submit(measure, models[i].posterior, sampled.draws)]
        for i in order
        for name, measure in (("dic", dic), ("waic", waic))
        if name not in settings.skipped and (sampled := models[i].sampled)
    }
    for i in order[: 0 if "mdl" in settings.skipped else _MOST_DESCRIBED]:
        tasks[i, "mdl"] = [workers.submit(volume, models[i], point) for point in range(POINTS)]
    scores: list[dict[str, float]] = [{} for _ in models]
    for done, ((i, name), own) in enumerate(tasks.items()):
        progress("Scoring", done, len(tasks))
        found = [task.result() for task in own]
        value, error = (
            description_length(models[i].fit, selection.alignment.sample_size, found) if name == "mdl" else found[0]
        )
        scores[i] |= {name: value, f"{name}_se": error} if math.isfinite(value + error) else {}
    return scores
