"""The built-in models, one family to a file, and their skeletons. The registry imports every module here."""
