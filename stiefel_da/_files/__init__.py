"""Read documents from files as people save them, and write predictions for a spreadsheet."""
