"""What `adapt` says of its results, and which command to run next."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from stiefel_da._core.wording import counted, listed
from stiefel_da._explain.checks import Check, is_labels_alone, is_too_small, model_name
from stiefel_da._explain.explanation import Explanation

_PROGRAM = "stiefel-da"


def findings(
    found: Explanation, checks: list[Check], all_typed: bool = False, *, has_repeats: bool = False
) -> list[str]:
    """The lines on what adapting did, and on how far to trust it."""
    lines = [str(found.teaching)] if found.teaching else []
    lines += [f"Note: {note}" for note in found.safeguards]
    if found.is_adapted:
        cause = "The target's labels" if is_labels_alone(found) else "Adapting"
        lines.append(f"{cause} changed {found.n_changed:,} of {found.n_target:,} predictions.")
    if found.subspace:
        size = counted(found.subspace.n_components, "dimension")
        lines.append(f"The model predicts in a subspace of {size}.")
    if found.distances and len(found.distances.by_source) > 1:
        lines.append(f"The closest source is {next(iter(found.distances.by_source))}.")
    words = listed((flip.word for flip in found.flipped_words), 8)
    lines.append(f"Words that changed meaning: {words or 'none was found'}.")
    judged = next((check for check in checks if check.comparison), None)
    for check in checks:  # The verdict and the warning follow the rows that they are about.
        if judged is checks[0] and check is not judged and check.is_sample:
            origin = "--labels" if check.is_cross_validated else "the target's label column"
            rests = f"The verdict rests on those {judged.n_labelled:,} rows."
            lines.append(f"{rests} A second score, from {origin}:")
        lines += _scored(check)
        if check is judged and check.comparison:
            lines.append(f"Verdict: {check.comparison.verdict}.")
        if check is checks[0]:
            lines += [f"Warning: {warning}" for warning in check.warnings]
    if checks and checks[0].is_sample:
        trust = ", which are probably {:.1%} to {:.1%} correct".format(*checks[0].score.interval)
        if has_repeats and checks[0].is_cross_validated:  # --labels samples texts, and not rows.
            trust += " if each distinct text counts once"
    else:
        trust = ". Their accuracy is unknown"
        trust += ", and the class balance is a guess" if found.balance_from == "guess" else ""
    holds = "only your own labels. For new rows, model.npz gives " if all_typed else ""
    return [*lines, f"predictions.csv holds {holds}{model_name(found)}'s predictions{trust}."]


def _scored(check: Check) -> list[str]:
    rows = counted(check.n_labelled, "labelled target row")
    if not check.is_sample:
        label, share = check.score.commonest
        sign = f" (all are {listed([label])})" if share == 1 else ""
        return [f"No score for {rows}{sign}: they seem to be no random sample."]
    lead = "By cross-validation on" if check.is_cross_validated else "On"
    result = check.comparison or f"{check.score.accuracy:.1%} correct"
    balanced = f"{check.score.balanced_accuracy:.1%}"
    if check.comparison:
        both = check.comparison.same_labels or check.comparison
        rival = "by logistic regression" if check.comparison.same_labels else "without"
        balanced = (
            f"{both.adapted_score.balanced_accuracy:.1%} with adapting, "
            f"{both.unadapted_score.balanced_accuracy:.1%} {rival}"
        )
    commonest, share = check.score.commonest
    return [
        f"{lead} {rows}: {result}.",
        *([f"  Balanced accuracy: {balanced}."] if share < 1 else []),
        f"  Always naming the commonest class, {listed([commonest])}: {share:.1%} correct.",
    ]


def unadapted_advice(given: argparse.Namespace) -> tuple[str, str]:
    """How to get the other model's predictions."""
    words = ["predict", given.out / "model.npz", given.target, "--unadapted"]
    words += ["--out", given.out / "predictions-unadapted.csv"]
    words += [f"--{name}={value}" for name in ("encoding", "sheet") if (value := vars(given)[name])]
    words += [] if given.header else ["--no-header"]
    return "The unadapted model did better. For its predictions, run:", _command(words)


def learning_advice(given: argparse.Namespace) -> tuple[str, str]:
    """The same command again, learning from the target's own labels. Later files correct them."""
    words = [given.argv[0], "--labels", given.target, *given.argv[1:]]
    return "To learn from the target's own labels too, run:", _command(words)


def mapping_advice(
    given: argparse.Namespace, labels: list[str], classes: list[str]
) -> tuple[str, str]:
    """The same command again, with a place to say what the target's own labels mean."""
    return (
        f"The target was not scored, as no class is called {listed(labels, 5)}. The classes are "
        f"{listed(classes, 5)}. To score it, declare any new class with --add-class NAME. If a "
        "label is another name for a class, write that class in place of CLASS, and run:",
        _command([*given.argv, "--map-label", *(f"{label[:40]}=CLASS" for label in labels[:5])]),
    )


def labelling_gain(found: Explanation, checks: list[Check]) -> str:
    """What more labels would bring, beside a better model."""
    has_estimate = any(check.is_sample for check in checks)
    return "" if has_estimate or is_too_small(found) else " and estimate its accuracy"


def labelling_advice(
    given: argparse.Namespace, sheet: Path, n_rows: int, forgotten: Iterable[Path], gain: str
) -> tuple[str, str]:
    """The same command again, with the files of labels that it lacks."""
    known = set(map(os.path.realpath, given.labels))
    added = [path for path in [*forgotten, sheet] if os.path.realpath(path) not in known]
    return (
        f"To improve the model{gain}, fill in the label column of {sheet} "
        f"({counted(n_rows, 'row')}), and run:",
        _command([*given.argv, *(word for path in added for word in ("--labels", path))]),
    )


def _command(words: Iterable[object]) -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    # In a virtual environment that is not activated, the bare name would not be found.
    needs_path = Path(sys.argv[0]).name == _PROGRAM and not shutil.which(_PROGRAM)
    return join([sys.argv[0] if needs_path else _PROGRAM, *map(str, words)])
