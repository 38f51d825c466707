"""How a teacher scored, and whether it was used."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Teaching:
    """How a teacher scored, and whether it was used. Printing it gives a summary.

    Attributes:
        name: The teacher's name.
        teacher_accuracy: Balanced accuracy of its vectors, cross-validated on the source.
        word_accuracy: The same for plain words.
        used: Whether it was learned from. Without a random sample of target labels, it must do
            better on the source by more than one standard error.
        agreement: How often the word model agrees with the teacher on target documents that it
            did not train on, by cross-validation. None if the teacher was left out.
        n_held_out: The number of those documents.
        overruled: Whether it did better on the source but was still left out, as when the fit kept
            the unadapted model.
        weight: Its weight in the model, from 0 to 1, if the target's labels decided that.
    """

    name: str
    teacher_accuracy: float
    word_accuracy: float
    used: bool
    agreement: float | None = None
    n_held_out: int = 0
    overruled: bool = False
    weight: float | None = None

    def __str__(self) -> str:
        teacher = f"The teacher {self.name.replace('<lambda>', 'function')}"
        scores = f"on the source it scores {self.teacher_accuracy:.1%}, and words alone "
        scores += f"{self.word_accuracy:.1%}"
        if self.overruled:
            return f"{teacher} was left out by a safeguard, although {scores}."
        if not self.used:
            return f"{teacher} was left out, as no better than words: {scores}."
        summary = f"{teacher} labelled the target: {scores}."
        if self.weight is not None:
            summary += f" Your labels gave it a weight of {self.weight:.0%}."
        if self.agreement is None:
            return summary
        return (
            f"{summary} The word model agrees with it on {self.agreement:.1%} of "
            f"{self.n_held_out:,} target documents that it did not train on."
        )
