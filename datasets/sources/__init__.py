"""From a user's folder or manifest to labelled files, and from labelled files to a data set."""
