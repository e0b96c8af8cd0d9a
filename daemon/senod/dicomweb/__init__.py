"""DICOMweb: STOW-RS in, and STOW-RS, QIDO-RS and WADO-RS out."""
