"""Read the input files of `adapt`, and account for every row."""

import argparse
import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from stiefel_da._cli.arguments import read_options
from stiefel_da._cli.classes import Renamer, target_prior
from stiefel_da._cli.labels import (
    LabelledRow,
    check_whole_texts,
    is_our_sheet,
    read_labelled,
    row_ids,
    settled,
    skipped_ids,
)
from stiefel_da._core.wording import counted, listed
from stiefel_da._files.documents import Documents, read_source, read_target
from stiefel_da._files.labels import class_names, label_key
from stiefel_da._files.output import is_same_file
from stiefel_da._files.unpacking import shown
from stiefel_da._text.labels import check_source_classes, label_array, unknown_labels
from stiefel_da._text.numbers import check_not_numbers
from stiefel_da._text.text_id import text_id

#: Skipping this many rows for each labelled one can bias a score by about its margin of error.
_SKIPPED = 0.1
_CLASS_ADVICE = (
    "Correct each label, rename it with --map-label FROM=TO, or declare it with --add-class NAME."
)


class Inputs:
    """All inputs, with labels that differ only in how they were typed as one class.

    Attributes:
        source_texts: With `source_labels` and `source_names`, the sources' usable rows.
        ids: For each target row, the id of its text.
        n_repeats: How many target rows repeat the text of an earlier one.
        typed: For each target row, the label that --labels gives it, or None.
        confidences: For each of those, 1 unless it is a copy's label that other copies dispute.
        scored: For each target row, its own label if nothing was learned from that, or None.
        adapted_texts: The target's texts, then those that only --labels holds.
        learned: For each of those, the label to learn from, or None.
        is_sample: Whether the sheets were filled in from the top, with few rows skipped.
        added_classes: Those of --add-class, in the spelling of the other attributes.
        unmapped: The target's own labels that are no class. If there are any, nothing is scored.
        account: A line about each input.
    """

    def __init__(self, given: argparse.Namespace) -> None:
        if len({os.path.realpath(path) for path in given.sources}) < len(given.sources):
            raise ValueError(f"A source is given twice in {listed(given.sources)}. Give each once.")
        options, self._renamer = read_options(given), Renamer(given.map_label, given.add_class)
        *names, self.target_name = _short_names([*given.sources, given.target])
        self.account: list[str] = []

        sources = [read_source(path, options) for path in given.sources]
        for source in sources:
            check_not_numbers(source.texts, str(source.table.path))
        rows = [
            (row.text, row.label, name)
            for name, source in zip(names, sources, strict=True)
            for row in self._usable(
                "Source", name, source, map(text_id, source.texts), self._renamer.labels(source)
            )
        ]
        self.source_texts, labels, self.source_names = zip(*rows, strict=True)
        self._classes = class_names(given.add_class) | class_names(labels)
        self.added_classes = [self._classes[label_key(name)] for name in given.add_class]
        self.source_labels = [self._classes[label_key(label)] for label in labels]
        label_array(self.source_labels, f"The source ({', '.join(map(str, given.sources))})")
        check_source_classes(
            self.source_labels, self.source_names, self.added_classes, _CLASS_ADVICE
        )

        self.target = read_target(given.target, options, sources[0])
        check_not_numbers(self.target.texts, str(self.target.table.path))
        joined, inputs = options.text.joined, [*sources, self.target]
        if joined and joined.names and not any(joined.matches(d.table.columns) for d in inputs):
            raise ValueError(
                f"No input has the columns {listed(joined.names)} of --join-columns. "
                f"The target's are {listed(self.target.table.columns, 50)}."
            )
        if self.target.n_texts < 2:
            raise ValueError(
                f"{given.target} has only 1 document. Adapting needs more, ideally hundreds."
            )
        self.ids = list(map(text_id, self.target.texts))
        copies = Counter(filter(None, self.ids))
        self.n_repeats = self.target.n_texts - len(copies)
        own_labels = self._renamer.labels(self.target)
        by_text = self._read_labels(given)
        self._renamer.warn_of_unused()

        typed = [by_text[key].label if key in by_text else None for key in self.ids]
        self.confidences = [by_text[key].support if key in by_text else 1.0 for key in self.ids]
        if any(is_same_file(path, given.target) for path in given.labels[-1:]):
            pairs = zip(own_labels, self.confidences, strict=True)
            self.confidences = [1.0 if own else share for own, share in pairs]
            typed = [new and (own or new) for own, new in zip(own_labels, typed, strict=True)]
        self.typed = [name and self._classes[label_key(name)] for name in typed]

        notes = self._score(own_labels, by_text.keys() | set(map(text_id, self.source_texts)))
        if self.n_repeats:
            [(commonest, _)] = copies.most_common(1)
            text = listed([self.target.texts[self.ids.index(commonest)]])
            notes.append(
                f"a text is repeated in {counted(self.n_repeats, 'row')}, most often {text}"
            )
        if self.target.label_column is None and options.label.names:
            notes.append(f"has no column {listed(options.label.names)}, so nothing is scored")
        self.account.insert(len(sources), self.target.describe(f"Target {self.target_name}", notes))

        # Only a text's first copy gets its label, or cross-validation would test what it learned.
        found = [by_text.pop(key, None) for key in self.ids] + list(by_text.values())
        self.adapted_texts = self.target.texts + [row.text for row in by_text.values()]
        self.learned = [self._classes[label_key(row.label)] if row else None for row in found]
        all_labels = [*self.source_labels, *filter(None, self.learned)]
        self.target_prior = target_prior(given.target_prior, all_labels)

    def _usable(
        self,
        role: str,
        name: str,
        documents: Documents,
        ids: Iterable[str],
        labels: list[str | None],
    ) -> list[LabelledRow]:
        """The rows that have a text and a label. The others are counted."""
        kept, marks, notes = [], [], []
        for key, text, label, cell, place in zip(
            ids, documents.texts, labels, documents.label_cells, documents.places, strict=True
        ):
            if key and label:
                kept.append(LabelledRow(key, text, label, f"{documents.table.path}, {place}"))
            elif key:
                marks.append(cell.strip())
        if not kept and role == "Source":
            raise ValueError(
                f"{documents.table.path} has no row with both a text and a label. "
                "Label some rows, or give this file as --target."
            )
        if marks:
            named = listed(sorted(set(marks) - {""}))
            reading = named and f" ({named} means none; --add-class makes it a class)"
            notes.append(f"left out {counted(len(marks), 'row')} with no label{reading}")
        self.account.append(documents.describe(f"{role} {name}", notes, n_learned=len(kept)))
        return kept

    def _read_labels(self, given: argparse.Namespace) -> dict[str, LabelledRow]:
        """The rows of the --labels files by id."""
        files, skipped, known = [], set[str](), set(self.ids)
        for path in given.labels:
            if any(is_same_file(path, source) for source in given.sources):
                raise ValueError(f"{path} is given both as a source and as --labels. Give it once.")
            sheet = read_labelled(path, read_options(given), known)
            classes = () if is_same_file(path, given.target) else self._classes
            name, labels = str(sheet.table.path), self._renamer.labels(sheet, classes)
            ids = row_ids(sheet, known)
            if is_our_sheet(sheet, known):
                skipped |= skipped_ids(ids, labels)
                sheet.unjoined = ""  # Its texts were written joined.
            if not (usable := self._usable("Labels", name, sheet, ids, labels)):
                warnings.warn(f"{name} has no label yet. Was it saved after typing?", stacklevel=2)
            files.append(usable)
        rows = [row for usable in files for row in usable]
        if unknown := [(r.label, r.place) for r in rows if label_key(r.label) not in self._classes]:
            named = unknown_labels(unknown, sorted(self._classes.values()))
            raise ValueError(f"In --labels, {named}. {_CLASS_ADVICE}")
        by_text = settled(files)
        n_skipped = len(skipped - by_text.keys())
        self.is_sample = n_skipped <= _SKIPPED * len(by_text)
        if not self.is_sample:
            warnings.warn(
                f"--labels skips {counted(n_skipped, 'row')}, so the others are no random sample. "
                "Label every row from the top of the file, as far as you get.",
                stacklevel=2,
            )
        if outside := [row for row in by_text.values() if row.id not in known]:
            check_whole_texts(outside, self.target)
            warnings.warn(
                f"No id or text of the target matches {counted(len(outside), 'labelled row')}, "
                f"first seen in {outside[0].place}. Each is learned from as a further document. "
                "If it stands for a target row, restore its id or its text.",
                stacklevel=2,
            )
            further = counted(len(outside), "document")
            self.account.append(f"The counts for the target include {further} from --labels.")
        return by_text

    def _score(self, labels: list[str | None], seen: Collection[str]) -> list[str]:
        """Set `scored` and `unmapped`, passing over texts `seen` with a label. Returns notes."""
        rows = [row for row, key in enumerate(self.ids) if key and labels[row]]
        tested = {row: str(labels[row]) for row in rows if self.ids[row] not in seen}
        names = {row: self._classes.get(label_key(label)) for row, label in tested.items()}
        unknown = [(tested[row], self.target.places[row]) for row in tested if not names[row]]
        self.unmapped = sorted(class_names(label for label, _ in unknown).values())
        # The rows that are left are no fair sample, and a score on them would mislead.
        self.scored = [None if unknown else names.get(row) for row in range(len(labels))]
        notes = []
        if any(self.scored):
            notes.append("its labels are only for scoring (pass it as --labels to learn from them)")
        if n_seen := len(rows) - len(tested):
            notes.append(f"no score for {counted(n_seen, 'row')} whose text the model learned from")
        if unknown:
            named = unknown_labels(unknown, sorted(self._classes.values()))
            notes.append(f"not scored, as {named}. {_CLASS_ADVICE}".removesuffix("."))
        return notes


def _short_names(paths: list[Path]) -> list[str]:
    """The inputs' own names, or their paths where names alone would not tell them apart."""
    names = [shown(path).absolute().name for path in paths]
    return names if len(set(names)) == len(set(paths)) else [str(shown(path)) for path in paths]
