"""Uploading a camera's photographs.

`steps` has the pages. `form` turns what was typed or looked up into a header, and `details` compares that with earlier
cases. `pending` converts the files, holds them until they are confirmed, and hands them to the intake.
"""

from senod.console.upload import steps
from senod.console.upload.form import UploadForm
from senod.console.upload.pending import MOST_FILE_MB, MOST_FILES, PendingUpload

ROUTERS = (steps.router,)

__all__ = ["MOST_FILES", "MOST_FILE_MB", "ROUTERS", "PendingUpload", "UploadForm"]
