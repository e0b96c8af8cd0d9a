"""What a DICOM header says, however its device spells it: whose image, which view, which kind. It loads no pixels.

`reading` gets the header from a file, with `character_sets` for its text, and `attributes` takes typed values from it.
`identity` says whose image it is, `views` which breast and view, and `kinds` whether it is searched. `header` gathers
all that results need in one `Header`. As a file arrives, `unsearched` says whether to keep it, and `extent` how many
pixels it has.
"""

from senod_workers.images.headers.attributes import (
    items,
    number,
    numbers,
    of_frame,
    sop_class,
    stored_value,
    text,
    values,
    word,
)
from senod_workers.images.headers.character_sets import decode_text, restore_undeclared_text
from senod_workers.images.headers.extent import stated_pixels, stream_shape
from senod_workers.images.headers.header import Header, tidy_header
from senod_workers.images.headers.identity import (
    MANUFACTURER,
    Identity,
    case_key,
    derived_uid,
    header_key,
    identify,
    read_filing,
)
from senod_workers.images.headers.kinds import is_tomosynthesis, reason_to_skip
from senod_workers.images.headers.reading import (
    AFTER_IDENTITY,
    BEFORE_PIXELS,
    file_digest,
    read_identifying,
    read_until,
)
from senod_workers.images.headers.unsearched import JUDGED_CLASSES, dropped_breast_image, is_kept, side_and_view
from senod_workers.images.headers.views import VIEWS, VIEWS_WITHOUT_MUSCLE

__all__ = [
    "AFTER_IDENTITY",
    "BEFORE_PIXELS",
    "JUDGED_CLASSES",
    "MANUFACTURER",
    "VIEWS",
    "VIEWS_WITHOUT_MUSCLE",
    "Header",
    "Identity",
    "case_key",
    "decode_text",
    "derived_uid",
    "dropped_breast_image",
    "file_digest",
    "header_key",
    "identify",
    "is_kept",
    "is_tomosynthesis",
    "items",
    "number",
    "numbers",
    "of_frame",
    "read_filing",
    "read_identifying",
    "read_until",
    "reason_to_skip",
    "restore_undeclared_text",
    "side_and_view",
    "sop_class",
    "stated_pixels",
    "stored_value",
    "stream_shape",
    "text",
    "tidy_header",
    "values",
    "word",
]
