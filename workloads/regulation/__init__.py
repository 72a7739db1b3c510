"""Emotional Regulation (Landi, Rodrigues and Chinnici, arXiv:2606.13081). See README.md beside this file."""
