"""The `adapt` command."""

import argparse
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stiefel_da._cli import sheets
from stiefel_da._cli.arguments import text_choices
from stiefel_da._cli.inputs import Inputs
from stiefel_da._cli.predictions import Predictor, tally
from stiefel_da._cli.terminal import progress, say
from stiefel_da._core.atomic import naming
from stiefel_da._core.wording import counted
from stiefel_da._files.output import check_outputs, write_table
from stiefel_da._files.own_files import replacing_ours

OUTPUTS = "predictions.csv", "report.html", "model.npz"


def run(given: argparse.Namespace, remarks: Sequence[str] = ()) -> None:
    """From the input files to predictions, a report, a model, and the rows to label next."""
    out: Path = given.out
    outputs = [out / name for name in OUTPUTS]
    check_outputs(outputs, [*given.sources, given.target, *given.labels])
    inputs = Inputs(given)
    account = [*remarks, *inputs.account]
    say(*account)
    forgotten = sheets.forgotten(out, inputs)

    # Loaded only here, so that a fault in the inputs is named at once.
    from stiefel_da._classifier.fallback import GuardWarning
    from stiefel_da._cli import summary
    from stiefel_da._explain.checks import checks
    from stiefel_da._explain.report.render import render_report
    from stiefel_da._text.adapter import TextAdapter

    warnings.simplefilter("ignore", GuardWarning)  # The summary has these as notes.
    progress("[1/3] Adapting to the target")
    adapter = TextAdapter(
        method=given.method,
        teacher=given.teacher,
        target_prior=inputs.target_prior,
        class_weight="balanced" if given.balanced else None,
        random_state=given.seed,
    ).fit(
        inputs.source_texts,
        inputs.source_labels,
        inputs.adapted_texts,
        source_names=inputs.source_names,
        target_labels=inputs.learned if any(inputs.learned) else None,
        random_sample=inputs.is_sample,
        added_classes=inputs.added_classes,
    )
    adapter.text_columns_ = text_choices(given)
    predictor = Predictor(adapter)
    rows = zip(
        list(predictor.answers(inputs.target)), inputs.typed, inputs.confidences, strict=True
    )
    answers: list[list[Any]] = [
        [label, share] if label else answer for answer, label, share in rows
    ]
    held_out = None
    if any(inputs.scored):
        added = inputs.added_classes
        held_out = adapter.compare(inputs.target.texts, inputs.scored, added_classes=added)
    blank, n_asked = sheets.new_sheet(adapter, inputs, set().union(*forgotten.values()))

    progress("[2/3] Comparing the words of the two domains")
    explanation = adapter.explain()
    evidence = checks(explanation, held_out)

    progress("[3/3] Writing the results")
    sheet = sheets.name_for(blank, out)
    advice = [summary.unadapted_advice(given)] if evidence and evidence[0].prefers_unadapted else []
    if evidence and evidence[0].lost_to_regression and not evidence[0].is_cross_validated:
        advice.append(summary.learning_advice(given))
    if inputs.unmapped:
        advice.append(summary.mapping_advice(given, inputs.unmapped, adapter.classes_.tolist()))
    elif n_asked:
        gain = summary.labelling_gain(explanation, evidence)
        advice.append(summary.labelling_advice(given, sheet, n_asked, forgotten, gain))
    report = render_report(
        explanation, held_out, target_name=inputs.target_name, notes=account, advice=advice
    )
    out.mkdir(parents=True, exist_ok=True)
    with replacing_ours(outputs) as (predictions, page, model):
        write_table(predictions, outputs[0], inputs.target.table, predictor.columns, answers)
        page.write(report.encode(errors="replace"))
        adapter.save(model)
        if n_asked and not sheet.exists():
            with naming(sheet), sheet.open("xb") as file:
                file.write(blank)

    say(tally(Counter(label for label, _ in answers if label)))
    if n_typed := sum(map(bool, inputs.typed)):
        how = "counting the copies of their texts" if inputs.n_repeats else "with confidence 1"
        say(f"Your own label was kept in {counted(n_typed, 'row')}, {how}.")
    all_typed = n_typed == inputs.target.n_texts
    say(*summary.findings(explanation, evidence, all_typed, has_repeats=inputs.n_repeats > 0))
    names = ", ".join(path.name for path in [*outputs, *[sheet][:n_asked]])
    say(f"Wrote {names} into {out}. Open {out / 'report.html'} in a browser.")
    for sentence, command in advice:
        say(sentence, f"  {command}")
