"""What the integrations with agent frameworks have in common. Nothing here imports a framework."""
