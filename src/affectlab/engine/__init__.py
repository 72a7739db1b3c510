"""From a recipe to trained stages: the cache, and Ray Data, Train and Tune."""
