description: "ArtEmis as the paper uses it: 10,000 paintings, valence in three classes"
extends: bioart/paper
data:
  target: valence
  limit: 10000
model:
  variant: image
