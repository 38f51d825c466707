"""Every size, grid and number of repeats in the experiments."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    seeds: int = 2

    # The tasks. Documents are capped per domain.
    words: int = 2000
    reviews: int = 2000
    reviews_per_pooled_source: int = 700
    posts: int = 1500

    # The paper's literal settings. Steps are per source domain.
    components: int = 100
    variance_weight: float = 5.0
    steps: int = 1000
    starts: int = 2
    image_components: int = 20

    # The SVM's grid. Its γ is a multiple of 1 / (the mean squared distance between source rows).
    svm_gammas: tuple[float, ...] = (0.5, 2.0)
    svm_costs: tuple[float, ...] = (0.3, 1.0, 10.0)

    # Tables 7, 8 and 9.
    swept_components: tuple[int, ...] = (20, 50, 100)
    small_tasks: tuple[tuple[str, str], ...] = (("books", "electronics"), ("kitchen", "books"))
    swept_variance_weights: tuple[float, ...] = (0.0, 0.05, 0.5, 5.0)

    # Table 4 and Figure 3.
    descent_runs: int = 10
    descent_reviews: int = 300
    descent_steps: int = 100
    curve_points: int = 10
    curve_seeds: int = 5

    # Scaling: documents in both domains together.
    scaling_sizes: tuple[int, ...] = (2000, 4000, 8000, 32_000, 128_000)


FULL = Settings()

QUICK = Settings(
    words=40,
    reviews=40,
    reviews_per_pooled_source=20,
    posts=40,
    components=4,
    steps=5,
    starts=1,
    image_components=4,
    svm_gammas=(1.0,),
    svm_costs=(1.0, 10.0),
    swept_components=(2, 4),
    swept_variance_weights=(0.0, 5.0),
    descent_runs=2,
    descent_reviews=20,
    descent_steps=2,
    curve_points=2,
    curve_seeds=2,
    scaling_sizes=(100, 200),
)
