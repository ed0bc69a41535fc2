"""Errors of one candidate on rows that its fit never saw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calgen import progress
from calgen.arrays import Floats, Mask, rms
from calgen.dataset.structure import Axis
from calgen.models.channel import Channel
from calgen.models.evidence import OutputErrors
from calgen.training.candidate import beyond, folds


@dataclass(frozen=True)
class HeldOut:
    """Largest and RMS error of each output, between the calibrated points and beyond them."""

    description: str
    between: tuple[Floats, Floats] | None
    beyond: tuple[Floats, Floats] | None


def summarise(errors: list[Floats]) -> tuple[Floats, Floats] | None:
    parts = [part for part in errors if len(part)]
    return (np.abs(np.vstack(parts)).max(axis=0), rms(np.vstack(parts))) if parts else None


def leave_levels_out(
    axes: list[Axis], z: Floats, errors_without: Callable[[Mask], Floats]
) -> HeldOut:
    """`errors_without` fits to the rows outside a mask, and returns the errors of those inside."""
    axes = [axis for axis in axes if axis.named] or axes
    most = 12 if len(z) < 2000 else 5
    jobs = [(beyond(axis, z), folds(axis, most)) for axis in axes if axis.count > 1]
    tasks = [(outside, out) for outside, outs in jobs for out in outs if np.count_nonzero(~out) > 1]
    between, past = [], []
    for done, (outside, out) in enumerate(tasks):
        errors = errors_without(out)
        between.append(errors[~outside[out]])
        past.append(errors[outside[out]])
        progress.step("Measuring held-out error", done + 1, len(tasks))
    description = " and ".join(axis.description for axis in axes)
    return HeldOut(description, summarise(between), summarise(past))


def output_errors(
    inputs: list[Channel],
    x: Floats,
    output: Channel,
    y: Floats,
    fitted: Floats,
    held: HeldOut,
    index: int,
) -> OutputErrors:
    errors = np.abs(fitted - y)
    before, what = uncalibrated(inputs, x, output, y)
    relative = errors[y != 0] / np.abs(y[y != 0])
    between, past = (
        (None, None) if pair is None else (float(pair[0][index]), float(pair[1][index]))
        for pair in (held.between, held.beyond)
    )
    return OutputErrors(
        train_max=errors.max(),
        train_rms=float(rms(errors)),
        heldout_max=between[0],
        heldout_rms=between[1],
        beyond_max=past[0],
        beyond_rms=past[1],
        before_max=np.abs(before).max(),
        before_rms=float(rms(before)),
        before=what,
        train_mse=np.mean(errors**2),
        train_mae=errors.mean(),
        train_relative_max=relative.max(),
        train_relative_mean=relative.mean(),
        train_r2=1 - np.mean(errors**2) / y.var(),
        train_percent_of_span=100 * errors.max() / output.span,
        heldout_percent_of_span=None if between[0] is None else 100 * between[0] / output.span,
    )


def uncalibrated(
    inputs: list[Channel], x: Floats, output: Channel, y: Floats
) -> tuple[Floats, str]:
    """The raw reading's error where it already reads in the output's unit; else a straight
    line's.
    """
    index = int(np.argmax([abs(np.corrcoef(column, y)[0, 1]) for column in x.T]))
    reading, channel = x[:, index], inputs[index]
    if np.abs(reading - y).max() < 0.15 * output.span and channel.unit in ("", output.unit):
        return reading - y, f"{channel.name}, uncorrected"
    line = np.polynomial.Polynomial.fit(reading, y, 1)
    return line(reading) - y, f"a straight line in {channel.name}"
