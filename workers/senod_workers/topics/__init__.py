"""What an analysis provides and what it is given. `spec` and `settings` load no image code; the rest do."""
