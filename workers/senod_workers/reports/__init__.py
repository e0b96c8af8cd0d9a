"""Writers of DICOM results, which every analysis shares. Importing this loads nothing.

- `common` gives a result its series, UIDs and header. `filing` puts it under its source's patient and study, once
  `patient_record` has made those the same in all of a study's images.
- A structured report starts from `sr_document`. `measurement_report` fills one in after TID 1500, and `sr_items` has
  the items for any other template.
- An overlay is drawn with `drawing`, carried by a `capture`, and stored by `compression`.
- A `rejection_note` takes results back.
"""

__all__ = [
    "capture",
    "common",
    "compression",
    "drawing",
    "measurement_report",
    "patient_record",
    "rejection_note",
    "sr_document",
    "sr_items",
]
