"""What a site takes out of the ledger to measure and improve the detector: figures, findings and a data set."""
