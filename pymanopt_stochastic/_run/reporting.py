"""The log and the progress bar, as callbacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pymanopt_stochastic._run.loop import Callback
from pymanopt_stochastic._run.state import History, Progress

#: The seconds after which a run counts as long.
LONG_RUN = 1


def logger(add_entry: Callable[..., None]) -> Callback:
    return lambda progress: add_entry(
        iteration=progress.iteration,
        point=progress.point,
        cost=progress.cost,
        gradient_norm=progress.gradient_norm,
    )


@contextmanager
def progress_bar(
    title: str, steps: float, history: History, *, only_if_long: bool = False
) -> Iterator[Callback]:
    from tqdm import tqdm

    delay = LONG_RUN if only_if_long else 0
    with tqdm(total=steps, desc=title, unit="step", delay=delay) as bar:

        def draw(_: Progress) -> None:
            bar.postfix = f"cost={history.costs[-1]:.6g}" if history.costs else None
            bar.update()

        yield draw
