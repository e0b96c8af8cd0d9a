"""All that reaches inside pynetdicom. Check it whenever that library's version changes."""
