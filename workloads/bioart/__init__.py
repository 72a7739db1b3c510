"""BioArt-Net (Hu): a viewer's signals attend to the artwork in front of them. See README.md beside this file."""
