"""DICOM networking: the storage SCP, and the SCU that sends results."""
