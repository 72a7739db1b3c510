"""Folders and manifests to tables of recordings, and those to labelled, split samples."""
