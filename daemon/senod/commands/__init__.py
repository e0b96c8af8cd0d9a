"""All that parses arguments and prints."""
