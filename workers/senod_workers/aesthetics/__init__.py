"""Arrays in, assessment out: landmarks, asymmetry, colour and the grade. Importing this loads nothing."""
