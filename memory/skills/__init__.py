"""Turns conversations that hold a reusable procedure into skills."""
