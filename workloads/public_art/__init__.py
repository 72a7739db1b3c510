"""Public art: what visitors do before a work, from video, depth, skeletons and context."""
