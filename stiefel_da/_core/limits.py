"""Sizes past which input is refused at once, since it is far more likely a mistake than a task."""

MAX_FILE_BYTES = 1_000_000_000
MAX_DOCUMENT_CHARACTERS = 10_000_000
MAX_CLASSES = 500
#: More classes than this must average two documents each, or they are taken for ids.
FEW_CLASSES = 20
