"""Finds items by their words and their meaning. All of it can be rebuilt from the folder."""
