"""The settings, with a module for each section. `loading` reads them all."""

CONFIG_VARIABLE = "SENOD_CONFIG"
