"""The standard baselines that a study sets beside a user's recipes."""
