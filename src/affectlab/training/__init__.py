"""The one training loop and the parts that models are made of. Nothing here knows of Ray or MLflow."""
