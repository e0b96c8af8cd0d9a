"""The web console: server-rendered pages behind a login."""
