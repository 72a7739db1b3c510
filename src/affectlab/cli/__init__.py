"""The command line: arguments in, and a result out as JSON or for a person."""
