"""Turns a ChatGPT, Claude or Grok export into archived conversations, facts and notes."""
