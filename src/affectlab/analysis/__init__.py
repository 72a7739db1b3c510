"""From predictions to the tables and figures that a researcher reads."""
