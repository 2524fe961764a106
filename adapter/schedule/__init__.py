"""The one scheduler of all timed work, and the jobs that users give it."""
