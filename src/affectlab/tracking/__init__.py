"""Run folders, their mirror in MLflow, model bundles and the registry."""
