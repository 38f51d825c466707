"""The demo's run of the paper's own method, which reads no label."""

from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from stiefel_da._core.logistic import logistic_regression
from stiefel_da._projection.estimator import StiefelProjection

_SETTINGS: dict[str, Any] = {
    "init": "random",
    "step_size": "robbins-monro",
    "batch_size": 1,
    "max_iter": 1000,
}
_COMPONENTS = 10


def papers_method(source: list[tuple[str, str]], target: list[tuple[str, str]]) -> list[str]:
    """Lines with the call, the fall of its cost, and a classifier's accuracy before and after."""
    texts, labels = map(np.array, zip(*source, *target, strict=True))
    domains = np.repeat([0, -1], [len(source), len(target)])
    # Dense, since the sparse step would first take seconds to compile.
    words = TfidfVectorizer(sublinear_tf=True).fit_transform(texts).toarray()
    projection = StiefelProjection(_COMPONENTS, random_state=0, **_SETTINGS)
    projected = projection.fit_transform(words, sample_domain=domains)

    def accuracy(features: np.ndarray) -> float:
        trained, scored = domains == 0, domains < 0
        model = logistic_regression(10).fit(features[trained], labels[trained])
        return model.score(features[scored], labels[scored])

    first, *_, last = projection.history_.costs
    settings = ", ".join(f"{name}={value!r}" for name, value in _SETTINGS.items())
    return [
        f">>> StiefelProjection({_COMPONENTS}, {settings})",
        f"SGD with the Cayley retraction lowered the cost from {first:.2f} to {last:.2f}.",
        f"Trained on hotels, logistic regression gets {accuracy(words):.0%} of headphones right "
        f"from single words, and {accuracy(projected):.0%} from the projection.",
    ]
