"""Read marked mammograms and tables, as people and public sets save them."""
