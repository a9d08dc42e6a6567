"""From columns to numbers: their kinds, encoders and scaling."""
