"""The report and overlay of a study's photographs."""
