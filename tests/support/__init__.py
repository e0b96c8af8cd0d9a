"""Real parts for the tests: servers, the daemon as a process, DICOM peers, and images with known truth."""
