"""The settings, with a module for each section. `loading` reads them all."""
