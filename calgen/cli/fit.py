from argparse import ArgumentParser, Namespace

import calgen
from calgen.cli import flags, summaries
from calgen.cli.console import say, say_json


def configure(parser: ArgumentParser) -> None:
    flags.add_reading(parser)
    parser.add_argument(
        "-o", dest="path", default="model.json", metavar="FILE", help="default: model.json"
    )
    flags.add_fitting(parser)
    flags.add_config(parser)
    flags.add_json(parser)


def handle(args: Namespace) -> None:
    flags.refuse_overwriting(args.path, [*args.data, *filter(None, [args.join])])
    model = calgen.fit(args.data or None, **flags.options(args))
    model.save(args.path)
    if args.json:
        say_json(summaries.fit_json(model))
    else:
        summaries.say_fit(model)
        say(f"Wrote {args.path}")
