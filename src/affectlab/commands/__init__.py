"""One module for each command. Its function takes what the command takes, and returns what `--json` prints."""
