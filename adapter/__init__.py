"""An OpenAI-compatible service in front of Claude Code."""

NAME = "claude-code-adapter"
