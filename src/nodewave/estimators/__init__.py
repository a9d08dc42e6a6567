"""Models that follow scikit-learn, and the file that they are saved in."""
