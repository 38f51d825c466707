"""From raw text to a linear model over words, and that model as a file."""
