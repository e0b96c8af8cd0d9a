"""Find calcifications and their clusters in a prepared mammogram."""
