"""Draw mammograms with their marks: the overlays for the PACS, and the console's previews."""

__all__ = ["exam_overlay", "marks", "overlay", "picture", "preview"]
