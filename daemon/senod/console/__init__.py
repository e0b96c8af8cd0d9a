"""The web console: server-rendered pages behind a login.

`app` puts together the login of `auth` and the pages of `grading`, `pages` and `upload`. `templates/` has a folder for
each of those three, and `static/` has the scripts and styles.

Every page takes a `user_request`, and answers through `rendering` or `error_pages`. `sent_forms` makes its forms safe
to send twice. `work_list` is the list of exams that a reader follows, and `chart` lays out the plots.
"""

__all__ = ["app"]
