"""What a study asks for, and the runs that this comes to."""
