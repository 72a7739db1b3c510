"""Faces, found in video frames and in photographs."""
