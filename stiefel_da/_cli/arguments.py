"""The command's arguments and its help."""

import argparse
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from stiefel_da._core.limits import MAX_CLASSES, MAX_DOCUMENT_CHARACTERS, MAX_FILE_BYTES
from stiefel_da._files.table import Column, ReadOptions

_INPUTS = f"""\
inputs:
  A table (CSV, TSV, JSON Lines, xlsx or Parquet, gzipped or not) with one
  document a row, fastText lines, or a folder with one document a file and one
  subfolder a class. Columns are found by name: text, review, comment... and
  label, class, sentiment... For a file without names, pass --no-header.
  Limits: {MAX_FILE_BYTES / 1e9:g} GB an input, {MAX_DOCUMENT_CHARACTERS:,} characters a document, \
{MAX_CLASSES} classes.
"""

_ADAPT = """\
Learn from the labelled SOURCE documents, adapt to the TARGET's words, and write
into DIR:
  predictions.csv  the target's rows and columns, then prediction and confidence
  report.html      how far to trust them, and which words mattered
  model.npz        the model, for the predict command
  to-label.csv     100 target rows, for you to label
Fill in to-label.csv and run again with --labels: the model learns from those
rows, and estimates its accuracy. A label column in the TARGET is used only to
score the predictions.
"""

_DEMO = """\
Run three examples offline, on built-in reviews of hotels and of headphones:
  1. solve finds their first principal component, and prints its verdict.
  2. The paper's method finds a projection in which both look alike, by SGD.
  3. adapt learns from the hotels, labels the headphones, and writes a report.
The reviews are synthetic and model-labelled. They are written into DIR too, as
sample inputs.
"""


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The arguments, with the words that they were parsed from as `argv`."""
    # argparse takes -1=negative for an option, but not with a space before it.
    words = [f" {word}" if re.match(r"-[\d.]+=", word) else word for word in argv]
    return build_parser().parse_args(words, argparse.Namespace(argv=list(argv)))


def build_parser() -> argparse.ArgumentParser:
    """The parser. It sets `module` to the name of the one whose `run` takes the arguments."""
    parser = argparse.ArgumentParser(
        prog="stiefel-da",
        description="Classify texts from one domain with labels from another, and explain how.",
        epilog="Start with: stiefel-da demo. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=version("pymanopt-stochastic"))
    subparsers = parser.add_subparsers(required=True, metavar="{demo,adapt,predict}")

    def command(name: str, summary: str, description: str, example: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(
            name,
            help=summary,
            description=description,
            epilog=example and f"{_INPUTS}\nexample:\n  stiefel-da {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    demo = command("demo", "try the solver and adaptation on built-in reviews", _DEMO, "")
    demo.add_argument(
        "--out",
        type=Path,
        default=Path("stiefel-da-demo"),
        metavar="DIR",
        help="folder for the results (default: %(default)s)",
    )
    demo.set_defaults(module="demo.command")

    adapt = command(
        "adapt",
        "label a target, and write a report and a model",
        _ADAPT,
        "books.csv dvd.xlsx --target kitchen.csv --out results",
    )
    adapt.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help="labelled documents")
    adapt.add_argument("--target", required=True, type=Path, help="the documents to label")
    adapt.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="folder for the results"
    )
    adapt.add_argument(
        "--labels",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="labelled documents of the target's domain to learn from, such as to-label.csv once "
        "it is filled in; repeat it for several files",
    )
    add_many = partial(adapt.add_argument, action="extend", nargs="+", default=[])
    add_many(
        "--target-prior",
        type=_share,
        metavar="NAME=SHARE",
        help="a class's share of the target, if you know it, as in spam=0.1 or spam=10%%",
    )
    adapt.add_argument(
        "--method",
        choices=["projection", "words"],
        default="projection",
        help="projection classifies in a subspace that is learned on the Stiefel manifold, and the "
        "report shows it; words skips that step (default: %(default)s)",
    )
    adapt.add_argument(
        "--balanced",
        action="store_true",
        help="count every class equally, to find more of a rare one",
    )
    add_many(
        "--map-label",
        type=_renaming,
        metavar="FROM=TO",
        help="rename a label in every input, as in 0=negative 1=positive",
    )
    add_many("--add-class", metavar="NAME", help="accept this label as a class of its own")
    adapt.add_argument(
        "--seed", type=_seed, default=0, metavar="N", help="random seed (default: %(default)s)"
    )
    adapt.add_argument(
        "--teacher",
        metavar="MODEL",
        help="a sentence-transformers model to learn from, by name or folder, such as "
        "intfloat/e5-small-v2; slower, often more accurate, and needs the extra 'teacher'",
    )
    _add_reading_options(adapt, ["text", "label"])
    adapt.set_defaults(module="adapt")

    predict = command(
        "predict",
        "label more documents with a saved model",
        "Write FILE's rows and columns, followed by prediction and confidence.",
        "results/model.npz new.csv --out new-predictions.csv",
    )
    predict.add_argument("model", type=Path, metavar="MODEL", help="the model.npz that adapt wrote")
    predict.add_argument(
        "file", type=Path, metavar="FILE", help="the documents to label, or - for standard input"
    )
    predict.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="the .csv, .csv.gz or .parquet to write (default: CSV to standard output)",
    )
    predict.add_argument(
        "--explain",
        action="store_true",
        help="add the column reasons: the words that most favour each prediction",
    )
    predict.add_argument(
        "--probabilities", action="store_true", help="add probability_CLASS for each class"
    )
    predict.add_argument(
        "--unadapted",
        dest="adapted",
        action="store_false",
        help="use the model trained on the source alone, if adapting hurt",
    )
    _add_reading_options(predict, ["text"])
    predict.set_defaults(module="predict", label_column=[])
    return parser


def _add_reading_options(parser: argparse.ArgumentParser, roles: list[str]) -> None:
    group = parser.add_argument_group("reading the inputs")
    for role in roles:
        group.add_argument(
            f"--{role}-column",
            action="append",
            default=[],
            metavar="NAME",
            help=f"the column that holds the {role}; repeat it if the files differ",
        )
    group.add_argument(
        "--join-columns",
        nargs="+",
        default=[],
        metavar="NAME",
        help="several columns that make one text, such as title body",
    )
    group.add_argument(
        "--no-header",
        dest="header",
        action="store_false",
        help="the first row is a document. Of two columns the text is the longer; with more, "
        "give the column options numbers, from 1",
    )
    group.add_argument(
        "--encoding",
        metavar="NAME",
        help="for files not in UTF-8, UTF-16 or cp1252: cp1251, gb18030, shift_jis...",
    )
    group.add_argument(
        "--sheet", metavar="NAME", help="a workbook's sheet (default: the first with the columns)"
    )


def text_choices(given: argparse.Namespace) -> list[str]:
    """The options for the text as a model keeps them. Joined names have a line break between."""
    choices = [given.join_columns, *([name] for name in given.text_column)]
    return ["\n".join(name.replace("\n", " ") for name in names) for names in choices if names]


def read_options(given: argparse.Namespace, remembered: Sequence[str] = ()) -> ReadOptions:
    """What the arguments say about the input files, or else a model's `text_choices`."""

    def column(role: str, values: list[str]) -> Column:
        numbers = [value for value in values if value.isdecimal() and not given.header]
        return Column(
            role, [value for value in values if value not in numbers], [*map(int, numbers)]
        )

    choices = text_choices(given) or remembered
    text = column("text", [name for name in choices if "\n" not in name])
    joined = column("text", next((names.split("\n") for names in choices if "\n" in names), []))
    numbers = [*joined.numbers[:1], *text.numbers]
    text = replace(text, numbers=numbers, joined=joined, or_usual=not given.text_column)
    label = column("label", given.label_column)
    return ReadOptions(text, label, given.encoding, given.sheet, given.header)


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = map(str.strip, text.rpartition("="))
    if not old or not new:
        raise argparse.ArgumentTypeError(f"{text!r} is not FROM=TO, such as 0=negative")
    return old, new


def _share(text: str) -> tuple[str, float]:
    name, _, number = map(str.strip, text.rpartition("="))
    with suppress(ValueError):
        share = float(number[:-1]) / 100 if number.endswith("%") else float(number)
        if name and 0 <= share <= 1:
            return name, share
        if name and 1 < share <= 100 and not number.endswith("%"):
            raise argparse.ArgumentTypeError(
                f"a share is from 0 to 1, such as 0.1, and not {number}. "
                f"Did you mean {name}={number}%?"
            )
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a class and its share from 0 to 1, such as spam=0.1 or spam=10%"
    )


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)
