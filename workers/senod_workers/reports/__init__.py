"""Writers of DICOM results that know no analysis."""
