"""How models are called: the base classes of the built-in ones, and the forms that a user's may take."""
