"""Loaders for the public benchmarks of domain adaptation. No data ships with the package."""

from stiefel_da.datasets._amazon import AMAZON_DOMAINS, load_amazon
from stiefel_da.datasets._files import MissingDataError
from stiefel_da.datasets._matlab import (
    OFFICE_CALTECH_DOMAINS,
    REUTERS_TASKS,
    load_office_caltech,
    load_reuters,
)
from stiefel_da.datasets._newsgroups import NEWSGROUPS_TASKS, load_newsgroups
from stiefel_da.datasets._records import Domain, Task

__all__ = [
    "AMAZON_DOMAINS",
    "NEWSGROUPS_TASKS",
    "OFFICE_CALTECH_DOMAINS",
    "REUTERS_TASKS",
    "Domain",
    "MissingDataError",
    "Task",
    "load_amazon",
    "load_newsgroups",
    "load_office_caltech",
    "load_reuters",
]
