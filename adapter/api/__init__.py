"""HTTP: routes, OpenAI wire types, streaming, guards and one error mapping."""
