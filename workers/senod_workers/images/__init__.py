"""DICOM in, tidy typed images out: the only place that knows header quirks."""
