"""What is predicted, and all that depends on its kind."""
