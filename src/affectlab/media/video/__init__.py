"""Video files as exactly the frames that are wanted."""
