"""The search spaces that ship with AffectLab, one YAML file each."""
