"""Status and the operator's actions, which the commands and the console share."""
