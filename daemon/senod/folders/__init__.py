"""The parts of `senod analyze` that walk folders, spread the work and keep what is finished."""
