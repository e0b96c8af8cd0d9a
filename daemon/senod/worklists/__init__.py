"""Tell a reading worklist which studies have marks, by HL7 v2 or a webhook."""
