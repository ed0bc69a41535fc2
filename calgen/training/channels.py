"""Names, units, scales and transforms for the columns of a fit."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from calgen.dataset.samples import Samples
from calgen.dataset.table import fold
from calgen.errors import InputError
from calgen.files import suggestion
from calgen.models.channel import DS18B20_SCALE, Channel, input_scale, make_channel, output_scale
from calgen.models.model import SMALLEST_BUDGET
from calgen.training.search import log_choices
from calgen.training.settings import FitSettings

T = TypeVar("T")


def setting_for(by_column: Mapping[str, T], name: str) -> T | None:
    return next((value for key, value in by_column.items() if fold(key) == fold(name)), None)


def describe_channels(
    samples: Samples, settings: FitSettings
) -> tuple[list[Channel], list[Channel]]:
    """Output scales are provisional: they follow from the error budget, once that is known."""
    names = [column.name for column in samples.inputs + samples.outputs]
    for key in [*settings.scale, *settings.unit]:
        if fold(key) not in map(fold, names):
            raise InputError(
                f"A scale or unit is set for '{key}', which the fit does not"
                f" use.{suggestion(key, names)}"
            )
    channels = []
    for index, column in enumerate(samples.inputs + samples.outputs):
        unit, values = column.unit, column.values
        if index >= len(samples.inputs):
            scale = output_scale(values, SMALLEST_BUDGET * float(np.ptp(values)))
            unit = unit or ("°C" if settings.sensor and len(names) == 2 else "")
        elif settings.sensor and index == 0:
            if values.min() < -55 or values.max() > 125:
                raise InputError(
                    f"'{column.name}' is not a DS18B20 reading: those are in °C, from -55 to 125."
                )
            scale, unit = DS18B20_SCALE, unit or "°C"
        else:
            scale = input_scale(values)
        unit = setting_for(settings.unit, column.name) or unit
        channels.append(
            make_channel(
                column.name, unit, setting_for(settings.scale, column.name) or scale, values
            )
        )
    return channels[: len(samples.inputs)], channels[len(samples.inputs) :]


def input_frames(inputs: list[Channel], settings: FitSettings) -> list[list[Channel]]:
    """The inputs under each choice of transforms to try, the plainest first."""
    positive = [index for index, channel in enumerate(inputs) if channel.code_min >= 1]
    if settings.log is None:
        ratio = 4 if len(inputs) <= 2 else 30
        choices = list(log_choices([i for i in positive if inputs[i].max > ratio * inputs[i].min]))
    else:
        by_name = {fold(inputs[index].name): index for index in positive}
        for name in settings.log:
            if fold(name) not in by_name:
                raise InputError(
                    f"--log needs an input that is always positive, and '{name}' is not one."
                )
        choices = [frozenset(by_name[fold(name)] for name in settings.log)]
    return [
        [
            c.model_copy(update={"transform": "log"}) if i in logs else c
            for i, c in enumerate(inputs)
        ]
        for logs in choices
    ]
