"""Claude Code behind typed events. The only package that imports the Agent SDK."""
