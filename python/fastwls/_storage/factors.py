"""A Factor's stored form: the design as it was given, from which the factor is made again."""

from __future__ import annotations

import numpy as np

from .._input.axes import labels_in
from .._input.problem import Problem
from .._native import SideConditions, SolveOptions
from .fits import load_array, save_array
from .labels import load_axes, save_axes
from .versions import VERSION, State, current


def save_design(problem: Problem) -> State:
    side = problem.options.side or SideConditions()
    return {
        "version": VERSION,
        "X": save_array(problem.X),
        "weights": save_array(problem.weights),
        "weights_are_sigma": problem.options.sigma,
        "column_epsilon": problem.options.epsilon,
        "ridge": side.ridge,
        "penalty": side.penalty,
        "axes": save_axes(problem.known_axes),
    }


def load_design(saved: State) -> Problem:
    """The arrays are copied, since pickle may have left them in buffers that its caller owns."""
    saved = current(saved, "Factor", dict)
    X, axes = load_array(saved["X"]), load_axes(saved["axes"])
    ridge, penalty = (None if saved[key] is None else np.array(saved[key]) for key in ("ridge", "penalty"))
    side = None if ridge is None and penalty is None else SideConditions(ridge, penalty)
    return Problem(
        X=X,
        y=np.broadcast_to(0.0, X.shape[:1]),
        weights=load_array(saved["weights"]),
        options=SolveOptions(sigma=saved["weights_are_sigma"], epsilon=saved["column_epsilon"], side=side),
        labels=labels_in(axes, "rows"),
        axes=axes or None,
    ).copy()
