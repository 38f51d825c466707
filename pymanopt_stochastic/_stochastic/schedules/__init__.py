"""Step sizes, given or automatic."""
