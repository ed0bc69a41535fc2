import sys
from argparse import ArgumentParser, Namespace

import calgen
from calgen.cli import flags


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source_path", metavar="MODEL|DIR", help="a model.json, or a generated project"
    )
    flags.add_reading(parser, "+")
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--float", dest="use_float", action="store_true", help="the float model's outputs"
    )
    form.add_argument("--codes", action="store_true", help="inputs and outputs as integer codes")
    flags.add_compiling(parser)


def handle(args: Namespace) -> None:
    import numpy as np

    from calgen.files import csv_line

    result = calgen.predict(args.source_path, args.data, args.use_float, **flags.options(args))
    inputs, outputs = result.input_channels, result.output_channels
    values = np.column_stack([result.inputs, result.outputs, result.status])
    formats = ["%.15g"] * len(inputs) + [
        "%.15g" if args.use_float else f"%.{c.decimals}f" for c in outputs
    ]
    if args.codes:
        codes = np.column_stack([result.input_codes, result.output_codes, result.status])
        values, formats = np.where(np.isfinite(values), codes, np.nan), ["%.0f"] * len(formats)
    sys.stdout.write(csv_line([*(channel.name for channel in inputs + outputs), "status"]))
    row = ",".join([*formats, "%d\n"])
    for block in np.split(values, range(20_000, len(values), 20_000)):
        sys.stdout.write((row * len(block) % tuple(block.ravel().tolist())).replace("nan", ""))
