"""Fits a linear head to labelled vectors, with nothing for the user to tune.

Each candidate is the nearest centroid with two corrections. It discounts the directions in which
texts of one label differ anyway, as linear discriminant analysis does, and it may count a label's
name as a few more examples. Cross-validation calibrates each candidate, and the head is their mean,
weighed by how likely each made the held-out labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from targets.trained.head import Head, activate, unit

Matrix = NDArray[np.float64]
Flags = NDArray[np.bool_]

_FOLDS = 10
_DISCOUNTS = (0, 1 / 100, 1 / 30, 1 / 10, 1 / 3, 1, 3)
"""How much the examples' covariance counts, beside an even one. 0 is the plain centroid."""
_NAME_WEIGHTS = (0, 1.5, 4)
"""As how many examples a label's name counts."""
_ASSUMED_EXAMPLES = 10
"""Added to each label's count, since few examples of a label hardly show that it is rare."""
_BIAS_SPREAD = {False: 0.4, True: 1.0}
"""How far a bias is expected to lie from its label's log odds, by `independent`."""
_HEDGE = 3
"""Divides the candidates' losses, since with few examples the best is often only the luckiest."""
_MOST_CALIBRATED_SCORES = 200_000
_NEWTON_STEPS, _HALVINGS = 30, 20
_CLOSE_ENOUGH = 0.01
_LEAST_SCALE = 1.0
"""A few examples may by chance favour the farthest centroid, which is never what is meant."""
_TINY = 1e-12


@dataclass(frozen=True)
class Fit:
    head: Head
    held_out: NDArray[np.intp]
    """The examples that were scored by a head that had not seen them."""
    scores: Matrix
    """Theirs, with a column for each label."""


def fit(
    embeddings: NDArray[np.float32],
    truth: Flags,
    labels: list[str],
    name_embeddings: NDArray[np.float32],
    *,
    independent: bool,
    seed: int = 0,
) -> Fit:
    """`truth` has a row for each embedding, and a column for each label.

    Each label needs an example, and a text that is not one.
    """
    vectors, names = unit(embeddings.astype(np.float64)), unit(name_embeddings.astype(np.float64))
    are_words = any(map(str.isalpha, "".join(labels)))
    candidates_of = partial(_candidates, names if are_words else None, independent)
    random = np.random.default_rng(seed)
    folds = _folds(vectors, truth, random)
    rows = np.sort(random.permutation(len(vectors))[: _MOST_CALIBRATED_SCORES // len(labels)])
    inputs = np.column_stack([vectors, np.ones(len(vectors))])
    candidates = np.array(list(candidates_of(vectors, truth)))

    margins = inputs[rows] @ candidates.mT  # They stay for examples that cannot be held out.
    for fold in set(folds[rows]) - {-1}:
        seen, unseen = folds != fold, folds[rows] == fold
        for place, each in enumerate(candidates_of(vectors[seen], truth[seen])):
            margins[place, unseen] = inputs[rows[unseen]] @ each.T

    counts = truth.sum(axis=0) + _ASSUMED_EXAMPLES
    odds = np.log(counts / ((~truth).sum(axis=0) + _ASSUMED_EXAMPLES) if independent else counts)
    losses = []
    for candidate, logits in zip(candidates, margins, strict=True):
        scale, bias, loss = _calibrate(logits, truth[rows], odds, independent)
        candidate *= scale
        candidate[:, -1] += bias
        logits[:] = scale * logits + bias
        losses.append(loss)
    trust = activate(-np.array(losses) / _HEDGE, independent=False)
    mean = np.tensordot(trust, candidates, 1).astype(np.float32)
    held_out = folds[rows] >= 0
    scores = activate(np.tensordot(trust, margins, 1)[held_out], independent)
    return Fit(Head(labels, mean[:, :-1], mean[:, -1], independent), rows[held_out], scores)


def _folds(vectors: Matrix, truth: Flags, random: np.random.Generator) -> NDArray[np.intp]:
    """Each example's fold, with each label dealt out evenly. Copies of a text stay together.

    A fold that would take the last example of a label, or the last other text, is -1.
    """
    _, firsts, text_of = np.unique(vectors, axis=0, return_index=True, return_inverse=True)
    rarest = np.where(truth[firsts], truth.sum(axis=0), np.inf).argmin(axis=1)
    order = np.lexsort((random.random(len(firsts)), rarest, truth[firsts].any(axis=1)))
    folds = (order.argsort() % _FOLDS)[text_of.ravel()]
    for side in (*truth.T, *~truth.T):
        if np.ptp(folds[side]) == 0:
            folds[side] = -1
    return folds


def _candidates(
    names: Matrix | None, independent: bool, vectors: Matrix, truth: Flags
) -> Iterator[Matrix]:
    """Each has a row for each label: its weights and then its bias, on no particular scale."""
    counts, sums = truth.sum(axis=0)[:, None], truth.T @ vectors
    rest = (vectors.sum(axis=0) - sums) / (len(vectors) - counts)
    spread = vectors - (vectors.mean(axis=0) if independent else truth @ (sums / counts))
    variances, axes = np.linalg.eigh(spread.T @ spread)
    variances /= variances.mean() + _TINY
    for discount, weight in product(_DISCOUNTS, [0] if names is None else _NAME_WEIGHTS):
        centres = (sums if names is None else sums + weight * names) / (counts + weight)
        directions = centres - rest if independent else centres
        weights = (directions @ axes / (1 + discount * variances)) @ axes.T
        weights /= np.sqrt((weights * directions).sum(axis=1, keepdims=True) + _TINY)
        halfway = (weights * (sums / counts + rest)).sum(axis=1) / 2
        yield np.column_stack([weights, -halfway if independent else np.zeros(len(weights))])


def _calibrate(
    margins: Matrix, truth: Flags, odds: Matrix, independent: bool
) -> tuple[float, Matrix, float]:
    """The scale and biases that make the truth likeliest, and their loss, by Newton's method."""
    # As if one more example went the other way, or a few that are all right would mean certainty.
    doubt = 2 / (len(truth) + 2)
    targets = (1 - doubt) * truth + doubt * activate(odds, independent)
    start = np.array([_LEAST_SCALE, *odds])
    stiffness = np.array([_TINY, *[_BIAS_SPREAD[independent] ** -2] * len(odds)])

    def loss_at(point: Matrix) -> float:
        logits = point[0] * margins + point[1:]
        totals = np.logaddexp(0, logits) if independent else np.logaddexp.reduce(logits, axis=1)
        return float(totals.sum() - (targets * logits).sum() + stiffness @ (point - start) ** 2 / 2)

    def step_at(point: Matrix) -> Matrix:
        scores = activate(point[0] * margins + point[1:], independent)
        errors = scores - targets
        slope = np.array([(errors * margins).sum(), *errors.sum(axis=0)])
        if independent:
            moved, curve = scores * (1 - scores) * margins, np.diag((scores * (1 - scores)).sum(0))
        else:
            moved = scores * (margins - (scores * margins).sum(axis=1, keepdims=True))
            curve = np.diag(scores.sum(axis=0)) - scores.T @ scores
        across = moved.sum(axis=0, keepdims=True)
        curve = np.block([[(moved * margins).sum(), across], [across.T, curve]])
        return np.linalg.solve(curve + np.diag(stiffness), slope + stiffness * (point - start))

    point, loss = start, loss_at(start)
    for _ in range(_NEWTON_STEPS):
        step, before = step_at(point), loss
        for halvings in range(_HALVINGS):
            trial = point - step / 2**halvings
            trial[0] = max(trial[0], _LEAST_SCALE)
            if (trial_loss := loss_at(trial)) < loss:
                point, loss = trial, trial_loss
                break
        if before - loss < _CLOSE_ENOUGH:
            break
    return float(point[0]), point[1:], loss
