"""What adapting did, as data and as plots."""
