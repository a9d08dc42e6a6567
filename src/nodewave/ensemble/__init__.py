"""The blend, and a file for each kind of member."""
