"""The one loop: limits, Ctrl-C, the callback, the history and the progress bar."""
