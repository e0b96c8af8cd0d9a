"""The CAD report, overlays and presentation states of a study's mammograms."""
